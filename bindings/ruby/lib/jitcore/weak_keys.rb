# frozen_string_literal: true

module Jitcore
  # A cache's weak keys. The cache itself is given a stand-in for each.
  class WeakKeys
    Entry = Struct.new(:stand_in, :kinds)

    # Shared by all caches, since Ruby 3.1 loses a few bytes for each WeakMap that it makes.
    ALIVE = ObjectSpace::WeakMap.new

    def initialize
      @entries = {}
    end

    # Those that `assume` refuses, or that never die, stand for themselves.
    def stand_in(kind, key)
      case key
      when String, Array, Hash, Float, Integer, nil, true, false then return key
      end
      ALIVE[key.__id__] = key
      entry = @entries[key.__id__] ||= Entry.new(Object.new, {})
      entry.kinds[kind] = true
      entry.stand_in
    end

    def find(key) = (@entries[key.__id__]&.stand_in unless @entries.empty?)

    # Yields each kind and stand-in of the keys that have died, and forgets them.
    def sweep
      @entries.keys.each do |id|
        next if ALIVE.key?(id) || !(entry = @entries[id])

        entry.kinds.each_key { |kind| yield kind, entry.stand_in }
        @entries.delete(id)
      end
    end
  end
  private_constant :WeakKeys
end
