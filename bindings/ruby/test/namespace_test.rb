# frozen_string_literal: true

require_relative "support"

class NamespaceTest < JitcoreTest
  Namespace = Jitcore::Namespace
  F = Jitcore::Definition.new(name: "f", function: true)

  def entry = c("long f(void); long entry(void) { return f() + 1; }")
  def answer(number) = c("long f(void) { return #{number}; }")

  def test_modules_come_and_go
    Namespace.new(engine, name: "top").use do |space|
      first = space.add(entry)
      assert_error(/f, used by entry/) { space.lookup("entry") }
      second = space.define({ f: closure { 41 } })
      move_everything
      assert_equal [42, true, nil], [space.call("entry"), space.include?(:f), space["absent"]]
      function = space.function("entry", [], LONG)
      assert_equal space["entry"], space.library("entry").use { _1["entry"] }
      space.link(first).merge(first, second).remove(second)
      assert_error(/'top' does not define 'entry'/) { space.lookup("entry") }
      space.close
      move_everything
      assert_equal 42, function.call
    end
  end

  def test_the_search_order
    base = Namespace.new(engine)
    base.add(c("long g(void) { return 10; }"))
    space = Namespace.new(engine, dependencies: [base], process: true) { |name| closure { 100 } if name == "getpid" }
    base.close
    space.link_against(answer(1))
    space.add(c("long f(void), g(void); int getpid(void); long entry(void) { return f() + g() + getpid(); }"))
    assert_equal 111, space.call("entry")
    space.close
  end

  def test_a_resolver_that_raises_links_nothing
    answers = [-> { raise IOError }, -> { closure { 7 } }]
    space = Namespace.new(engine, process: true) { |name| answers.shift.call if name == "getpid" }
    space.add(c("int getpid(void); long entry(void) { return getpid(); }"))
    assert_raises(IOError) { space.call("entry") }
    assert_equal 7, space.call("entry")
    space.close
  end

  def test_lazy_calls_and_their_failures
    contents = [nil, answer(5)]
    Namespace.new(engine, redefinable: true).use do |space|
      space.declare([F]) { contents.shift or raise IOError }
      space.define({ lazy: space.lookup("f", lazy: true) })
      assert_raises(IOError) { space.call("lazy") }
      assert_equal 5, space.call("lazy")
      space.add(c("long g(void); long f(void) { return g(); }"))
      assert_error(/g, used by f/) { space.call("lazy") }
    end
    Namespace.new(engine, on_failure: ->(name, _) { closure { name.size } }).use do |space|
      space.add(entry)
      assert_equal 5, space.function("entry", [], LONG, lazy: true).call
    end
  end

  def test_the_main_thread_waits_for_another_threads_supplier
    inside = Queue.new
    content = answer(3)
    Namespace.new(engine).use do |space|
      space.declare([F]) { (inside << true) && sleep(0.05) && content }
      other = Thread.new { space.call("f") }
      inside.pop
      assert_equal [3, 3, 0], [space.call("f"), other.value, inside.size]
    end
  end

  def test_deferred_constructors
    notes = []
    Namespace.new(engine, defer_constructors: true).use do |space|
      space.define({ note: closure([LONG]) { |number| (notes << number).size } })
      space.add(c("long note(long); __attribute__((constructor)) void up(void) { note(1); }
                   __attribute__((destructor)) void down(void) { note(2); }"))
      space.lookup("up")
      assert_empty notes
      space.start.finalize
    end
    assert_equal [1, 2], notes
  end

  def test_shadowing_leaves_linked_code_alone
    Jitcore::Namespace.new(engine, shadowing: true).use do |space|
      space.add(c("long f(void) { return 1; }"))
      space.link(space.add(c("long f(void); long entry(void) { return f(); }")))
      space.add(c("long f(void) { return 2; }"))
      assert_equal [1, 2], [space.call("entry"), space.call("f")]
    end
  end
end
