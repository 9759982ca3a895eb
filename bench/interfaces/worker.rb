# frozen_string_literal: true

# Each measure through the gem. main.py gives the protocol, and inputs.py the files.

require "benchmark"
require "fiddle"
require "jitcore"

Input = Jitcore::Input
ENGINE = Jitcore::Engine.new
BUILT_IN = Jitcore::Engine.new(level: 0)
TIERED = Jitcore::Engine.new(level: :tiered)
KEPT = []

def rows(name) = File.readlines(name).map(&:split)

def keep(handle) = KEPT.push(handle).last

def linked(name) = keep(ENGINE.link("module", Input.file(name), Input.process))

def linking(name, engine = ENGINE, optimizes: false)
  data = File.binread(name)
  lambda do
    engine.link("module", yield(data), Input.process) do |library|
      library.optimize if optimizes && library.tier == :first
      library.call("entry")
    end
  end
end

def compiling
  source = File.binread("short.ll")
  -> { BUILT_IN.compile_detailed(Input.ir(source)).then { _1.object.bytesize + (_1.compiler == :built_in ? 1 : 0) } }
end

def failure
  linked("module.o")
  lambda do
    ENGINE.lookup("module", "absent")
  rescue Jitcore::UndefinedSymbolError
    1
  end
end

def new_space = Jitcore::Namespace.new(BUILT_IN, process: true)

# The block adds a module to a group, and gives the group and what the module's function returns.
def modules
  space = keep(new_space)
  sources = File.readlines("modules.txt", chomp: true).map { _1.split(" ", 2) }
  lambda do
    group = nil
    sum = sources.sum do |name, source|
      group, answer = yield space, name, source, group
      answer
    end
    space.remove(group) && sum
  end
end

def eager = modules { |space, name, source, group| [space.add(Input.ir(source), group:), space.call(name)] }

def lazy
  modules do |space, name, source, group|
    [space.declare([Jitcore::Definition.new(name:, function: true)], group:) { Input.ir(source) }, space.call(name, lazy: true)]
  end
end

def define
  space = keep(new_space)
  addresses = rows("names.txt").to_h { |name,| [name, 4096] }
  first = addresses.keys.first
  lambda do
    group = space.define(addresses)
    was_there = space.merge(space.define({}), group).include?(first)
    space.remove(group) && was_there ? 1 : 0
  end
end

def space_lookup
  space = keep(new_space).tap { _1.add(Input.file("module.o")) }
  names = rows("names.txt").flatten
  -> { names.count { space.lookup(_1) } }
end

def space_life
  file, edited = %w[module.o edited.o].map { File.binread(_1) }
  lambda do
    new_space.use do |space|
      space.link_against(Input.compiled(edited)).link(space.add(Input.compiled(file))).start
      space.call("entry").tap { space.finalize }
    end
  end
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

  def patching
    code = { inline: "\0" * 16, data: "\0" * 16, references: [{ at: 8, kind: :absolute, target: @exit }],
             patchable: [{ at: 0, width: 8 }, { at: 8, width: 8 }] }
    blocks = @shapes.map { @cache.publish(**code) }
    -> { blocks.each { _1.patch(0, _1.data_address).retarget(8, @stub) }.size }
  end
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
  failure: -> { failure },
  built_in: -> { linking("short.ll", BUILT_IN) { Input.ir(_1) } },
  compile: -> { compiling },
  tiered: -> { linking("short.ll", TIERED) { Input.ir(_1) } },
  optimize: -> { linking("short.ll", TIERED, optimizes: true) { Input.ir(_1) } },
  modules: -> { eager },
  lazy: -> { lazy },
  define: -> { define },
  space_lookup: -> { space_lookup },
  space_life: -> { space_life },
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
  patch: -> { Blocks.new.patching },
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
