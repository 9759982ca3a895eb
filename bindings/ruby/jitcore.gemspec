# frozen_string_literal: true

# Built by `make dist-ruby`, which adds the library and its header in ext/jitcore/vendor.
Gem::Specification.new do |spec|
  spec.name = "jitcore"
  spec.version = ENV.fetch("JITCORE_VERSION")
  spec.summary = "The runtime half of a JIT compiler: link, look up, invalidate, walk and compare machine code"
  spec.authors = ["The jitcore project"]
  spec.platform = "#{ENV.fetch("JITCORE_CPU")}-linux"
  spec.requirements = ["glibc #{ENV.fetch("JITCORE_GLIBC")} or later"]
  spec.required_ruby_version = ">= 3.1"
  spec.files = Dir["{examples,ext,lib}/**/*"].select { |path| File.file?(path) }
  spec.extensions = ["ext/jitcore/extconf.rb"]
end
