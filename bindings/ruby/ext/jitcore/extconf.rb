# frozen_string_literal: true

require "mkmf"

# The gem carries the header and the library in vendor/. A checkout names its own.
vendor = File.join(__dir__, "vendor")
library = File.expand_path("libjitcore.so.0", with_config("jitcore-lib", vendor))
headers = File.expand_path(with_config("jitcore-include", vendor))
abort "#{library} is missing: build the gem with `make dist-ruby`" unless File.exist?(library)

have_func("rb_thread_lock_native_thread", "ruby/thread.h")
$INCFLAGS << " -I#{headers.shellescape}"
$CFLAGS << " -std=gnu11 -D_GNU_SOURCE -fvisibility=hidden"
$CFLAGS << " -Wall -Wextra -Werror -isystem $(hdrdir)" if enable_config("werror")
$LOCAL_LIBS << " #{library.shellescape}"
$DLDFLAGS << " -Wl,-rpath,'$$ORIGIN'"
create_makefile("jitcore/native")

File.write("Makefile", <<~MAKE, mode: "a")
  $(OBJS): #{File.join(headers, "jitcore.h").gsub(" ", "\\\\ ")}
  install: install-library
  install-library: install-so
  \t$(INSTALL_PROG) #{library.shellescape} $(RUBYARCHDIR)
MAKE
