# frozen_string_literal: true

# Each measure through the gem. main.py gives the protocol, and inputs.py the files.

require "benchmark"
require "fiddle"
require "jitcore"

Input = Jitcore::Input
ENGINE = Jitcore::Engine.new
KEPT = []

def rows(name) = File.readlines(name).map(&:split)

def keep(handle) = KEPT.push(handle).last

def linked(name) = keep(ENGINE.link("module", Input.file(name), Input.process))

def linking(name)
  data = File.binread(name)
  -> { ENGINE.link("module", yield(data), Input.process) { _1.call("entry") } }
end

def lookup
  library = linked("module.o")
  names = rows("names.txt").flatten
  -> { yield library, names }
end

def with_image(&use)
  file = File.binread("module.o")
  -> { Jitcore::Image.new(file).use(&use) }
end

def with_map(format, &use)
  section = File.binread("#{format}.map")
  -> { Jitcore::StackMap.new(section, format:).use(&use) }
end

def find
  map = Jitcore::StackMap.new(File.binread("wasmtime.map"), format: :wasmtime)
  pcs = rows("pcs.txt").flatten.map(&:to_i)
  -> { pcs.sum { map.at(_1).frame_size } }
end

def walk(method, &move)
  collect = Fiddle::Closure::BlockCaller.new(Fiddle::TYPE_VOID, [Fiddle::TYPE_LONG] * 4) do |pc, sp, fp, stack_end|
    Jitcore.public_send(method, pc:, sp:, fp:, stack_end:, &move)
  end
  library = keep(ENGINE.link("module", Input.file("gc.o"), imports: { collect: }))
  depth = File.read("depth.txt").to_i
  -> { library.call("run", depth, collect.to_i) }
end

# A cache, and blocks for it that branch to one stub.
class Blocks
  def initialize
    @cache = keep(Jitcore::CodeCache.new)
    @exit = @cache.publish(inline: "\0" * 8)
    @stub = @cache.stub(fallback: @exit)
    @shapes = rows("blocks.txt").map do |code, *positions|
      [[code].pack("H*"), positions.map { { at: _1.to_i, kind: :branch, target: @stub } }]
    end
  end

  def add = @shapes.map { |inline, references| @cache.publish(inline:, references:) }

  def reclaim_and_assume
    @cache.reclaim
    @shapes.each { |inline, references| @cache.draft.assume(:kind, 1).publish(inline:, references:, exit: @exit) }
  end

  def invalidate = @cache.invalidate(:kind, 1)

  def retarget = @stub.retarget(@exit).retarget(nil) && 1
end

def with_listing(&use)
  code = File.binread("module.code")
  -> { Jitcore.disassemble(code).use(&use) }
end

def side(name, address)
  relocations = rows("#{name}.relocations").map { |offset, symbol| { offset: offset.to_i, symbol: } }
  { parts: [{ data: File.binread("#{name}.code"), address:, relocations: }] }
end

def diff
  a = side("module", 0x1000)
  b = side("edited", 0x900000)
  -> { Jitcore.near_diff(a, b).use { _1.differences.size } }
end

# Each gives its work, or that and a step before it which is not timed.
MEASURES = {
  link: -> { linking("module.o") { Input.compiled(_1) } },
  lookup: -> { lookup { |library, names| names.count { library[_1] } } },
  lookup_all: -> { lookup { |library, names| library.addresses(names).size } },
  symbols: -> { linked("module.o").then { |library| -> { library.symbols.sum { _1.name.size } } } },
  ir: -> { linking("short.ll") { Input.ir(_1) } },
  assembly: -> { linking("module.s") { Input.assembly(_1) } },
  image: -> { with_image { |image| image.apply(0x10000) { 0x8000 }.size } },
  relocations: -> { with_image { |image| image.relocations.sum(&:site) } },
  parse: -> { with_map(:wasmtime, &:size) },
  slots: -> { with_map(:wasmtime) { |map| map.sum { _1.slots.sum } } },
  find: -> { find },
  parse_llvm: -> { with_map(:llvm, &:size) },
  roots: -> { with_map(:llvm) { |map| map.sum { _1.roots.sum(&:width) } } },
  walk: -> { walk(:walk_roots) { |slot| slot.value += 8 } },
  walk_all: -> { walk(:walk_references) { |references| references.map! { _1 + 8 } } },
  add: -> { Blocks.new.then { |it| -> { it.add.each(&:free).size } } },
  assume: -> { Blocks.new.then { |it| -> { it.reclaim_and_assume && it.invalidate } } },
  invalidate: -> { Blocks.new.then { |it| [-> { it.invalidate }, -> { it.reclaim_and_assume }] } },
  retarget: -> { Blocks.new.tap(&:add).then { |it| -> { it.retarget } } },
  text: -> { with_listing { _1.to_s.bytesize } },
  instructions: -> { with_listing { |listing| listing.sum { _1.mnemonic.size } } },
  diff: -> { diff }
}.freeze

$stdout.sync = true
prepared = run = before = result = nil
$stdin.each_line(chomp: true) do |line|
  measure, times, folder = line.split(" ", 3)
  next puts "-" unless MEASURES.key?(measure.to_sym)

  if prepared != [measure, folder]
    prepared = [measure, folder]
    KEPT.each(&:close).clear
    Dir.chdir(folder)
    run, before = MEASURES.fetch(measure.to_sym).call
  end
  batch = before ? 1 : times.to_i
  seconds = (times.to_i / batch).times.sum do
    before&.call
    Benchmark.realtime { batch.times { result = run.call } }
  end
  puts "#{seconds} #{result}"
end
