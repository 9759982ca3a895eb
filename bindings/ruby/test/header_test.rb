# frozen_string_literal: true

require_relative "support"

# The compiler checks what the extension uses. This checks that it uses everything.
class HeaderTest < JitcoreTest
  UNBOUND = {
    "JitcoreBlockInfo.owner_value" => "an Owner holds its value",
    "JitcoreInvalidated.owner_value" => "an Owner holds its value",
    "JitcoreStubCall.owner_value" => "an Owner holds its value",
    "JitcoreAddressInfo.library" => "it is not a handle of one's own, and the name leads to one",
    "JitcoreEntry.refusal" => "the error's kind says as much",
    "JitcoreImageOptions.reserved" => "it must be 0",
    "JitcoreImageSection.name_len" => "names end in a NUL"
  }.freeze

  # From C, many calls cost no more than one of these.
  BULK = %w[library_find stack_map_get stack_map_find safepoint_roots safepoint_slots].map { "jitcore_#{_1}_all" }.freeze

  def without_comments(source) = source.gsub(%r{/\*.*?\*/}m, "")

  def header = without_comments(File.read("#{ROOT}/include/jitcore.h"))

  def sources = @sources ||= Dir["#{ROOT}/bindings/ruby/ext/jitcore/*.c"].map { without_comments(File.read(_1)) }

  def unused_functions(header)
    extension = $LOADED_FEATURES.grep(%r{jitcore/native\.so\z}).first
    header.scan(/\b(jitcore_\w+)\(/).flatten - IO.popen(["nm", "-Du", extension], &:read).split
  end

  def unused_constants(header) = header.scan(/^#define (JITCORE_\w+) /).flatten - sources.join.scan(/\w+/)

  # A field is used if the struct's layout names it, or if a file that names the struct reaches it.
  def unused_fields(header)
    header.scan(/^typedef struct (\w+) \{(.*?)^\}/m).flat_map do |type, body|
      text = sources.grep(/\b#{type}\b/).join
      layout = text[/#define RECORD #{type}\n(.*?)#undef/m, 1].to_s
      used = layout.scan(/\w+/) + text.scan(/(?:\.|->)(\w+)/).flatten
      (body.scan(/(\w+)(?:\[\d+\])?;/).flatten - used).map { |field| "#{type}.#{field}" }
    end
  end

  def test_every_function_is_called = assert_equal(BULK.sort, unused_functions(header).sort)

  def test_every_constant_is_named = assert_empty(unused_constants(header).grep_v(/REFUSAL/))

  def test_every_field_is_bound = assert_equal(UNBOUND.keys.sort, unused_fields(header).sort)

  def test_drift_is_noticed
    grown = header.sub("} JitcoreOptions;", "  bool novel;\n\\0")
    grown += "#define JITCORE_NOVEL 1\nvoid jitcore_novel(void);\n"
    assert_includes unused_functions(grown), "jitcore_novel"
    assert_includes unused_constants(grown), "JITCORE_NOVEL"
    assert_includes unused_fields(grown), "JitcoreOptions.novel"
  end
end
