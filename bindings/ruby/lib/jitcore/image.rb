# frozen_string_literal: true

module Jitcore
  # An ELF file laid out as one flat image. It never changes, and needs no engine.
  class Image
    # The block gives the address of each undefined symbol that a relocation names. Settings are named as in
    # JitcoreImageOptions.
    def self.new(file, **settings, &resolver) = create(file, settings, resolver)
  end
end
