# frozen_string_literal: true

require_relative "support"

class ToolsTest < JitcoreTest
  def test_bad_settings
    assert_error(/:jitdump/, ArgumentError) { Jitcore::Engine.new(perf: true) }
    assert_error(/:always/, ArgumentError) { Jitcore::CodeCache.new(debugger: :gdb) }
  end
end
