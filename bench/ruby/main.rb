# frozen_string_literal: true

# The gem beside the same calls from C, in one process. Ruby's times include its loop and its garbage collection.

require "benchmark"
require "fiddle"
require "jitcore"

ROUNDS = 15
FOLDER = ARGV.fetch(0)
FROM_C = Fiddle.dlopen("#{FOLDER}/from_c.so")
TINY = File.binread("#{FOLDER}/tiny.o")
BLOCK = ("\x90".b * 96).freeze

def median(values) = values.sort[values.size / 2]

# The block does the work `count` times, and gives the seconds that it took. The two sides take turns, so that the
# machine's drift touches both alike.
def compare(title, name, bytes, count, target: nil)
  types = [Fiddle::TYPE_LONG, Fiddle::TYPE_VOIDP, Fiddle::TYPE_SIZE_T]
  function = Fiddle::Function.new(FROM_C[name], types, Fiddle::TYPE_LONG)
  rounds = Array.new(ROUNDS) do
    [yield(count), Benchmark.realtime { function.call(count, bytes, bytes.size) == count or abort "#{name} failed" }]
  end
  ruby, c = rounds.transpose.map { |seconds| median(seconds) / count * 1e9 }
  verdict = "under #{target}x #{ruby < target * c ? "met" : "MISSED"}" if target
  puts format("%-44s%12.1f%12.1f%8.2fx  %s", title, ruby, c, ruby / c, verdict)
end

def repeat(count, &work) = Benchmark.realtime { count.times(&work) }

puts format("\n%-44s%12s%12s%9s  %s", "From Ruby, median nanoseconds", "Ruby", "C", "ratio", "target")

engine = Jitcore::Engine.new
library = engine.link("kept", Jitcore::Input.compiled(TINY), Jitcore::Input.process)
abort "the tiny workload gave a wrong answer" unless library.call("entry") == 42

compare("link + dispose: tiny object", "link_and_dispose", TINY, 20_000, target: 3) do |count|
  repeat(count) { engine.link("tiny", Jitcore::Input.compiled(TINY), Jitcore::Input.process).close }
end

compare("look a symbol up", "look_up", TINY, 200_000) { |count| repeat(count) { library["entry"] } }

compare("add a 96-byte block", "add_blocks", BLOCK, 20_000) do |count|
  Benchmark.realtime { Jitcore::CodeCache.new.use { |cache| count.times { cache.publish(inline: BLOCK) } } }
end

# Ruby's side is what the references add to a full collection, in which an array keeps their objects alive anyway.
# C's side only reads them.
objects = Array.new(120_000) { Object.new }
compare("mark an embedded reference", "visit_objects", BLOCK, objects.size) do
  marking = Jitcore::CodeCache.new.use do |cache|
    objects.each_slice(BLOCK.size / 8) do |slice|
      cache.publish(inline: BLOCK, objects: slice.each_with_index.to_h { |object, index| [8 * index, object] })
    end
    median(Array.new(3) { repeat(1) { GC.start } })
  end
  marking - median(Array.new(3) { repeat(1) { GC.start } })
end
objects.clear

[20, 20_000].each do |instructions|
  code = ["4889f84801f04883c0074839d0"].pack("H*") * (instructions / 4)
  a, b = [0x1000, 0x9000].map { |address| { cpu: :x86_64, parts: [{ data: code, address: }] } }
  compare("near-diff: #{instructions} instructions", "compare", code, 200_000 / instructions) do |count|
    repeat(count) { Jitcore.near_diff(a, b).use(&:equivalent?) or abort "the sides differ" }
  end
end
