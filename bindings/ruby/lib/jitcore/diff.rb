# frozen_string_literal: true

module Jitcore
  # Gives the Listing of bytes that run at `address`. `cpu` is :host, :x86_64, :aarch64 or :wasm32.
  def self.disassemble(code, cpu: :host, address: 0) = disassemble_bytes(code, cpu, address)

  # Disassembled code: its Instructions, or with `to_s` its text.
  class Listing
    include Enumerable

    def each(&block)
      return enum_for unless block

      instructions.each(&block)
      self
    end
  end
end
