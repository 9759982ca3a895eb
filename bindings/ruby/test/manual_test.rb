# frozen_string_literal: true

require_relative "support"

class ManualTest < JitcoreTest
  def test_the_example
    assert_equal <<~TEXT, ruby("#{ROOT}/bindings/ruby/examples/method_added.rb")
      compiled: hello
      invalidated Greeter#greet
      interpreted: goodbye
      compiled: goodbye
    TEXT
  end

  # They run as one program. Each line that prints says in a comment what it prints.
  def test_the_snippets
    need_llvm
    snippets = File.read("#{ROOT}/docs/ruby.md").scan(/^```ruby\n(.*?)^```/m).flatten
    program = snippets.select { |snippet| X86 || !snippet.include?("# x86-64") }.join
    expected = program.scan(/^ *p .* # => (.*)$/).flatten
    refute_empty expected
    assert_equal expected, ruby("-e", program).lines(chomp: true)
  end
end
