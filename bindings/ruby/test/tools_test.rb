# frozen_string_literal: true

require_relative "support"

class ToolsTest < JitcoreTest
  def test_a_perf_map_names_libraries_and_blocks
    in_child do
      library = Jitcore::Engine.new(perf: :map, debugger: :never).link("named", c("long answer(void) { return 42; }"))
      block = Jitcore::CodeCache.new(perf: [:map], debugger: :always)
                                .publish(inline: returning(1), name: "Greeter#greet", source_file: "greeter.rb",
                                         lines: [{ at: 0, line: 7 }])
      map = File.read("/tmp/perf-#{Process.pid}.map")
      assert_match(/^#{library["answer"].to_s(16)} \h+ .*answer/, map)
      assert_match(/^#{block.info.inline_address.to_s(16)} \h+ Greeter#greet/, map)
    ensure
      FileUtils.rm_f("/tmp/perf-#{Process.pid}.map")
    end
  end

  def test_bad_settings
    assert_error(/:jitdump/, ArgumentError) { Jitcore::Engine.new(perf: true) }
    assert_error(/:always/, ArgumentError) { Jitcore::CodeCache.new(debugger: :gdb) }
  end
end
