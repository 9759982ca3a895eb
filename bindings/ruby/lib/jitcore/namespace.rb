# frozen_string_literal: true

module Jitcore
  # A name that a module defines. `weak` also stands for COMDAT and common.
  Definition = Struct.new(:name, :function, :weak, :hidden, keyword_init: true)

  # Modules that see each other's names, and are compiled and linked as they are needed. Threads may share it. Adding a
  # module gives its group, a number by which it is removed.
  class Namespace
    # It outlives the Namespace while code is alive, so it must not refer to it.
    Callbacks = Struct.new(:kept, :resolver, :on_failure, :suppliers, :addresses) do
      def resolve(name) = keep(resolver.call(name))

      def supply(key) = suppliers.fetch(key) { raise StaleError, "the module has been removed" }.call

      def failed(name, error)
        on_failure or raise error
        keep(on_failure.call(name, error))
      end

      def keep(import)
        return unless import

        Imports.address_of(import).tap { |address| kept << import if !import.is_a?(Integer) && first?(address) }
      end

      def first?(address) = addresses.key?(address) ? false : addresses[address] = true
    end
    private_constant :Callbacks

    # The block is asked for each name that no module defines, and gives an import or nil. If a lazy call fails,
    # `on_failure` gets the name and the error, and gives a function to call in its place. Without one, the call returns
    # 0, and `call` then raises the error.
    def self.new(engine, name: nil, dependencies: [], process: false, redefinable: false, defer_constructors: false,
                 shadowing: false, on_failure: nil, &resolver)
      flags = { process:, redefinable:, defer_constructors:, shadowing: }.select { |_, is_set| is_set }.keys
      callbacks = Callbacks.new(kept = [engine], resolver, on_failure, {}, {})
      space = create(engine, { name:, flags: }, dependencies, callbacks, resolver, kept << callbacks)
      space.instance_variable_set(:@callbacks, callbacks)
      space.instance_variable_set(:@keys, Hash.new { |keys, group| keys[group] = [] })
      space
    end

    # Takes the names of an object, IR or assembly. It is compiled and linked when it is needed.
    def add(input, group: nil) = add_input(input, group)

    # Adds names or Definitions for what an import can be. Those objects live as long as the namespace.
    def define(imports, group: nil)
      add_names(imports.map { |name, import| { **record(name), address: @callbacks.keep(import) } }, nil, false, group)
    end

    # Adds a module whose Input the block gives when one of the definitions is first needed.
    def declare(definitions, group: nil, constructors: false, &supplier)
      supplier or raise ArgumentError, "declare needs a block"
      key = Object.new.object_id
      @callbacks.suppliers[key] = supplier
      added = add_names(definitions.map { record(_1) }, key, constructors, group)
    ensure
      added ? @keys[added] << key : @callbacks.suppliers.delete(key)
    end

    # Links the inputs now. Modules may then use what they define, shared libraries included.
    def link_against(*inputs) = link_inputs(inputs)

    # An address, valid until its module is removed. With `lazy`, the first call does the lookup.
    def lookup(symbol, lazy: false) = find(symbol, lazy, false)

    # As `lookup`, but nil for a name that no module defines.
    def [](symbol) = (lookup(symbol) if include?(symbol))

    # Calls a function of up to six integers or pointers, with the GVL held. Gives its result as a signed 64-bit number.
    def call(symbol, *integers, lazy: false)
      address, library = find(symbol, lazy, true)
      library.use { run(address, *integers) }
    end

    # A Fiddle::Function that stays callable after `remove` and `close`. Types and options are as for Fiddle.
    def function(symbol, parameters, result, lazy: false, **options)
      holding(symbol, lazy).then do |address, library|
        library.use { library.send(:function_at, address, parameters, result, name: symbol.to_s, **options) }
      end
    end

    # The library that the symbol's module was linked into.
    def library(symbol) = holding(symbol, false).last

    # Moves the modules of one group to another.
    def merge(group, into)
      merge_groups(group, into)
      @keys.delete(group)&.then { |keys| @keys[into].concat(keys) }
      self
    end

    # Frees the names of the group's modules at once, and their code when nothing uses it.
    def remove(group)
      keys = @keys.delete(group)
      remove_group(group)
    ensure
      keys&.each { @callbacks.suppliers.delete(_1) }
    end

    private

    def holding(symbol, lazy)
      find(symbol, lazy, true).tap do |_, library|
        raise InvalidArgumentError, "#{symbol.inspect} is the host's" if library.closed?
      end
    end

    def record(name)
      name.is_a?(Definition) ? { name: name.name, flags: %i[function weak hidden].select { name[_1] } } : { name: }
    end
  end
end
