# frozen_string_literal: true

# The installed gem runs IR where no LLVM can be found.
require "jitcore"

engine = Jitcore::Engine.new
abort "LLVM was found" unless engine.target.llvm_version.zero?
library = engine.link("ir", Jitcore::Input.ir("define i64 @answer() { ret i64 42 }"))
abort "IR gave the wrong answer" unless library.call("answer") == 42
