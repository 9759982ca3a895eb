# frozen_string_literal: true

# Ruby 4.0 can crash by itself at exit, freeing its VM under an M:N thread that is still ending. So this process skips
# that step, after minitest's own handler, and the Rubies that it starts have ordinary threads.
at_exit { $stdout.flush && exit!($!.is_a?(SystemExit) && $!.success?) } if ENV.delete("RUBY_MN_THREADS")

require "fiddle"
require "jitcore"
require "minitest/autorun"
require "open3"
require "tempfile"

def Warning.warn(message, **) = raise(message)

class JitcoreTest < Minitest::Test
  Input = Jitcore::Input
  Position = Jitcore::Position
  LONG = Fiddle::TYPE_LONG
  X86 = RUBY_PLATFORM.include?("x86_64")
  ROOT = File.expand_path("../../..", __dir__)
  OBJECTS = {}
  ANSWER_IR = "define i64 @answer() { ret i64 42 }"

  def engine = @engine ||= Jitcore::Engine.new
  def cache = @cache ||= Jitcore::CodeCache.new

  def teardown = [@cache, @engine].each { |handle| handle&.close }

  def object(source)
    OBJECTS[source] ||= Tempfile.create do |file|
      command = %w[cc -O1 -fPIC -Wall -Wextra -Werror -xc -c - -o]
      output, status = Open3.capture2e(*command, file.path, stdin_data: source)
      raise output unless status.success?

      File.binread(file.path)
    end
  end

  def c(source) = Input.compiled(object(source))

  # Enough bytes that the GVL is released.
  def ballast = c("char ballast[100000] = {1};")

  def closure(parameters = [], &body)
    Fiddle::Closure::BlockCaller.new(LONG, parameters, &body)
  end

  def need_llvm
    raise Jitcore::Error, "no LLVM" if engine.target.llvm_version.zero?
  rescue Jitcore::Error
    File.write(ENV.fetch("JITCORE_SKIP_LOG", File::NULL), "IR from Ruby: needs LLVM\n", mode: "a")
    skip "needs LLVM"
  end

  def returning(number)
    X86 ? [0xb8, number, 0xc3].pack("CVC") : [0xd2800000 | (number << 5), 0xd65f03c0].pack("V*")
  end

  # The keywords for a block that returns an embedded object.
  def returning_object(object)
    return { inline: ["48b8#{"00" * 8}c3"].pack("H*"), objects: { 2 => object } } if X86

    { inline: [0x58000040, 0xd65f03c0, 0, 0].pack("V*"), objects: { 8 => object } }
  end

  # The keywords for a block that jumps to a target.
  def jumping(target)
    inline, at = X86 ? [[0xe9, 0].pack("CV"), 1] : [[0x14000000].pack("V"), 0]
    { inline:, references: [{ at:, kind: :call, target: }] }
  end

  def exit_returning(number) = { outlined: returning(number), exit: Position.outlined(0) }

  def assuming(key, into: cache, **code)
    into.draft { |draft| draft.assume(:fact, key).publish(inline: returning(1), **exit_returning(2), **code) }
  end

  def move_everything
    growth = RUBY_VERSION < "3.2" ? :double_heap : :expand_heap
    GC.verify_compaction_references(growth => true, toward: :empty)
  end

  # The collector scans stacks conservatively, so what is to die or move is made on one that has gone.
  def elsewhere(&block) = Thread.new(&block).value

  def in_child
    child = fork do
      yield
      exit!(0)
    rescue Exception => e
      $stderr.puts e.full_message
      exit!(1)
    end
    assert_predicate Process.wait2(child).last, :success?
  end

  def ruby(*arguments, **options)
    output, status = Open3.capture2e(RbConfig.ruby, "-w", *arguments, **options)
    assert_predicate status, :success?, output
    output
  end

  def assert_error(pattern, type = Jitcore::Error, &block) = assert_match(pattern, assert_raises(type, &block).message)
end
