# frozen_string_literal: true

require_relative "support"

class ImageTest < JitcoreTest
  SOURCE = "long base(void); long table[] = {5, 6}; long plus(long n) { return base() + table[n]; }"

  def image = Jitcore::Image.new(object(SOURCE), selection: :allocated, min_alignment: 16)

  def test_the_view
    assert_equal [X86 ? 62 : 183, 1, true], image.header.to_h.values_at(:machine, :file_type, :is_64_bit)
    assert_equal [5, 6], image.bytes[image["table"], 16].unpack("q*")
    assert_nil image["absent"]
    assert_equal image["plus"], image.sections.find { |section| section.name == ".text" }.offset
    named = image.relocations.map { |relocation| image.symbols[relocation.symbol] }
    assert_equal :undefined, named.find { |symbol| symbol.name == "base" }.kind
    assert_includes image.relocations.map(&:addend), X86 ? -4 : 0
  end

  def test_an_applied_image_runs
    forty = cache.publish(inline: returning(40)).address
    runner = engine.link("runner", Input.process, c(<<~C))
      #include <sys/mman.h>
      void *page(void) { return mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
      long run(char *page, long entry) {
          __builtin___clear_cache(page, page + 4096);
          return mprotect(page, 4096, PROT_READ | PROT_EXEC) ? -1 : ((long (*)(long))(page + entry))(1);
      }
    C
    page = runner.call("page")
    bytes = image.apply(page) { |name| forty if name == "base" }
    assert_operator bytes.size, :<=, image.applied_size_bound
    Fiddle::Pointer.new(page)[0, bytes.size] = bytes
    assert_equal 46, runner.call("run", page, image["plus"])
  end

  def test_failures
    assert_error(/base/) { image.apply(0x10000) }
    assert_error(/junk\.o/) { Jitcore::Image.new("junk", label: "junk.o") }
    assert_error(/closed/) { image.tap(&:close).bytes }
  end
end
