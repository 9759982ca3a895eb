//! Inputs that the fuzz targets found, rebuilt by hand.

mod handmade;
mod support;

use handmade::{CONSTANT, Object};
use jitcore::image::{Image, Options};
use support::assert_refused;

#[test]
fn aligning_past_the_end_of_the_address_space_does_not_move_a_section_back() {
    for (origin, first) in [(u64::MAX - 0xfff, 1), (u64::MAX - 0x1fff, 16)] {
        let mut object = Object::new();
        object.section(".first", CONSTANT, 1, &vec![1; first]);
        object.section(".second", CONSTANT, 0x2000, &[2; 32]);
        let image = Image::new(&object.finish(), &Options::default().origin(origin));
        assert_refused(image, &["past the end of the address space"]);
    }
}
