//! A function's unwind rules, as facts about it. They are read only on request.

use gimli::{BaseAddresses, CallFrameInstruction, EhFrame, EhFrameOffset, LittleEndian, UnwindSection};

use crate::disasm::unit::{Attachment, Draft, Target};

/// Attaches each rule of the entry at `entry` in `frames` to the function at `start`, with the place where it begins.
pub fn attach(
    draft: &mut Draft<'_>,
    frames: &[u8],
    entry: usize,
    section: u32,
    start: u64,
) -> gimli::Result<()> {
    let (mut table, bases) = (EhFrame::new(frames, LittleEndian), BaseAddresses::default().set_eh_frame(0));
    table.set_vendor(gimli::Vendor::AArch64);
    let frame = table.fde_from_offset(&bases, EhFrameOffset(entry), EhFrame::cie_from_offset)?;
    let (common, mut place) = (frame.cie(), start);
    let mut add = |text: String, place| {
        let target = Some(Target::label(section, start).plus(i64::wrapping_sub(place, start as i64)));
        draft.attachments.push(Attachment { section, start, text: text.into(), target });
    };
    let (factor, column) = (common.data_alignment_factor(), common.return_address_register().0);
    add(
        format!(".cfi factor {factor}, return column {column}, signal {},", common.is_signal_trampoline()),
        start as i64,
    );
    for mut rules in [common.instructions(&table, &bases), frame.instructions(&table, &bases)] {
        while let Some(rule) = rules.next()? {
            use CallFrameInstruction::*;
            let text = match rule {
                Nop => continue,
                AdvanceLoc { delta } => {
                    place = place.wrapping_add(u64::from(delta).wrapping_mul(common.code_alignment_factor()));
                    continue;
                }
                // An expression is known by its bytes, and not by where the table has them.
                DefCfaExpression { expression } => {
                    format!("frame at {:02x?}", expression.get(&table)?.0.slice())
                }
                Expression { register, expression } | ValExpression { register, expression } => {
                    let role = if matches!(rule, Expression { .. }) { "at" } else { "is" };
                    format!("{register:?} {role} {:02x?}", expression.get(&table)?.0.slice())
                }
                _ => format!("{rule:?}"),
            };
            add(format!(".cfi {text},"), place as i64);
        }
    }
    Ok(())
}
