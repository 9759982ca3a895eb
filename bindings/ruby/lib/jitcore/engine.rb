# frozen_string_literal: true

module Jitcore
  # What a library is linked from. A label names the input in messages.
  class Input
    class << self
      # LLVM IR, as text or bitcode.
      def ir(source, label: nil) = new(:ir, source, label)

      # Assembly for this CPU, in GNU syntax.
      def assembly(source, label: nil) = new(:assembly, source, label)

      # The bytes of an ELF object or an archive.
      def compiled(bytes, label: nil) = new(:object, bytes, label)

      # An object, an archive, a shared library, or a .ll, .bc or .s file; or a soname.
      def file(path) = new(:file, File.path(path))

      # A live library of the same engine, or its name, to link against and keep alive.
      def library(library) = new(:library, library.is_a?(Library) ? library.name : library.to_s)

      # Lets the code see the symbols of the process.
      def process = new(:process, "")
    end

    def inspect = "#<#{self.class} #{kind} #{label.inspect + " " if label}(#{data.bytesize} bytes)>"
  end

  # What stands for an address.
  module Imports
    def self.fiddle?(import) = defined?(Fiddle::Pointer) && (import in Fiddle::Closure | Fiddle::Function | Fiddle::Pointer)

    def self.address_of(import)
      return import if import.is_a?(Integer)
      return import.to_ptr.to_i if import.respond_to?(:to_ptr)
      return import.to_i if fiddle?(import)

      raise TypeError, "an import must be an address or a Fiddle object, not #{import.class}"
    end
  end
  private_constant :Imports

  # Links libraries and finds them by name. Threads may share it, and its libraries may outlive it.
  class Engine
    # What an engine compiles IR for, as LLVM spells it.
    Target = Struct.new(:triple, :data_layout, :cpu, :features, :llvm_version)

    # An ELF object, and the compiler that made it: `:built_in` or `:llvm`.
    Compiled = Struct.new(:object, :compiler)

    # The block is asked last for each missing symbol, and gives an address or nil. `level` is 0 for the built-in
    # compiler, 1 to 3 for LLVM, or `:tiered` for one and then the other; by default it is 2, or 0 if there is no LLVM.
    # `llvm` is a major version, a library or "none", and `time_limit` is in seconds for each input. Other settings are
    # named as in JitcoreOptions.
    def self.new(level: nil, llvm: nil, time_limit: nil, **settings, &resolver)
      unless [nil, 0, 1, 2, 3, :tiered].include?(level)
        raise ArgumentError, "level is #{level.inspect}, not 0, 1, 2, 3 or :tiered"
      end

      settings[:level] = level == :tiered ? level : :"o#{level.to_i}" if level
      settings[:llvm] = llvm.is_a?(Integer) ? llvm.to_s : File.path(llvm) if llvm
      if time_limit
        raise ArgumentError, "time_limit is #{time_limit}, not a positive number" unless time_limit.positive?

        settings[:compile_time_limit_ms] = [time_limit * 1000, 0xffff_ffff].min.ceil
      end
      # An object that is compiled ahead never changes tiers.
      compiles_ahead = !resolver.nil? && level != :tiered
      create(settings, resolver).tap { |engine| engine.instance_variable_set(:@compiles_ahead, compiles_ahead) }
    end

    # Links a Library and runs its constructors. With a block, yields it and closes it afterwards.
    #
    # An import is an address, or a Fiddle closure, function or pointer, which the library keeps alive. Each export
    # must be defined, and loads an archive member if need be.
    def link(name, *inputs, imports: nil, exports: nil, &block)
      if imports && !imports.each_value.all?(Integer)
        kept = imports.values
        imports = imports.transform_values { |import| Imports.address_of(import) }
      end
      inputs = compile_ahead(inputs) if @compiles_ahead && Thread.current == Thread.main
      library = link_library(name, inputs, imports, exports, kept)
      block ? library.use(&block) : library
    end

    # The bytes of the ELF object that IR or assembly compiles to.
    def compile(input) = compile_input(input).first

    def compile_detailed(input) = Compiled.new(*compile_input(input))

    def target
      *texts, version = Target.members.map { |property| target_property(property) }
      Target.new(*texts, Integer(version))
    end

    private

    # The main thread keeps the GVL for a link that may call a resolver, so LLVM does its part before that.
    def compile_ahead(inputs)
      inputs.map.with_index do |input, position|
        next input unless input.is_a?(Input) && %i[ir assembly].include?(input.kind)

        label = input.label || "input #{position}"
        Input.compiled(compile(Input.new(input.kind, input.data, label)), label:)
      end
    end
  end
end
