# frozen_string_literal: true

require_relative "support"

# Run outside the checkout, with only the installed gem to load.
class InstalledTest < JitcoreTest
  def test_the_library_is_the_gems_own
    loaded = File.read("/proc/self/maps").scan(%r{/.*libjitcore.*}).uniq
    assert_equal [true], (loaded.map { |path| path.start_with?(Gem.loaded_specs.fetch("jitcore").base_dir) })
  end

  def test_an_object_links
    assert_equal 42, engine.link("object", c("long answer(void) { return 42; }")).call("answer")
  end

  def test_ir_links
    need_llvm
    assert_equal 42, engine.link("ir", Input.ir(ANSWER_IR)).call("answer")
  end

  def test_the_example_runs
    assert_includes ruby("#{Gem.loaded_specs.fetch("jitcore").gem_dir}/examples/method_added.rb"), "invalidated"
  end
end
