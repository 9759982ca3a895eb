# frozen_string_literal: true

module Jitcore
  # Keeps a library loaded. The last handle, dependent or function to go runs its destructors.
  class Library
    # The address of a symbol. Unlike `[]`, it raises if there is none.
    def fetch(symbol)
      self[symbol] or raise KeyError.new("#{name.inspect} has no symbol #{symbol.inspect}", receiver: self, key: symbol)
    end

    def include?(symbol) = !self[symbol].nil?

    # Calls a function of up to six integers or pointers, with the GVL held. Gives its result as a signed 64-bit number.
    def call(symbol, *integers) = run(fetch(symbol), *integers)

    # Likewise for a function that takes and returns VALUEs.
    def call_with_objects(symbol, *objects) = run_with_objects(fetch(symbol), *objects)

    # Makes a function a method of a class or module, as `rb_define_method` does. The library then stays loaded for good.
    def define_method(mod, name, arity, symbol: name) = install(mod, name, arity, fetch(symbol))

    # A Fiddle::Function that keeps the library loaded, even after `close`. Types and options are as for Fiddle.
    def function(symbol, parameters, result, **options)
      function_at(fetch(symbol), parameters, result, name: symbol.to_s, **options)
    end

    def inspect = "#<#{self.class} #{name.inspect}#{" (closed)" if closed?}>"

    private

    def function_at(address, parameters, result, **options)
      require_fiddle unless defined?(Fiddle::Function)
      function = Fiddle::Function.new(address, parameters, result, **options)
      function.instance_variable_set(:@jitcore_library, dup)
      function
    end

    # Ruby 4.0 ships Fiddle as a gem, which Bundler hides unless the Gemfile names it. Depending on that gem would make
    # `gem install --local --install-dir` fail, on every version.
    def require_fiddle
      # This keeps Bundler's `require` from warning that the Gemfile lacks it.
      unwarned = Thread.current[:__bundled_gems_warning_suppression]
      Thread.current[:__bundled_gems_warning_suppression] = ["fiddle"]
      require "fiddle"
    rescue LoadError
      $LOAD_PATH.concat(shipped_fiddle.full_require_paths)
      require "fiddle"
    ensure
      Thread.current[:__bundled_gems_warning_suppression] = unwarned
    end

    def shipped_fiddle
      path = defined?(Gem) && Dir.glob("specifications/fiddle-*.gemspec", base: Gem.default_dir).max
      raise LoadError, 'Library#function needs Fiddle: install it, or add gem "fiddle" to the Gemfile' unless path

      Gem::Specification.load(File.join(Gem.default_dir, path))
    end
  end

  # At exit, Ruby frees objects in no order, so a destructor could call an imported closure that has gone. Finalizers
  # run before that, and after every `at_exit` block and thread.
  ObjectSpace.define_finalizer(Library, proc do
    libraries_with_imports.reverse_each do |library|
      library.finalize
    rescue Error => e
      warn "jitcore: #{e.message}"
    end
  end)
end
