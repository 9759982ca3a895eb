//! The least DWARF 4 that gives functions their source lines.

use gimli::constants::*;

use super::Function;

const VERSION: &[u8] = &4u16.to_le_bytes();

/// Each section's name and contents. Each function is a unit.
pub fn sections<'a>(functions: impl Iterator<Item = &'a Function>) -> [(&'static str, Vec<u8>); 3] {
    let (mut units, mut line_tables) = (Vec::new(), Vec::new());
    for function in functions {
        units.extend(unit(function, line_tables.len() as u32));
        line_tables.extend(line_table(function));
    }
    [(".debug_abbrev", abbreviations()), (".debug_info", units), (".debug_line", line_tables)]
}

/// Entry 1 is the unit, and entry 2 the function.
fn abbreviations() -> Vec<u8> {
    let named_range =
        [(DW_AT_name, DW_FORM_string), (DW_AT_low_pc, DW_FORM_addr), (DW_AT_high_pc, DW_FORM_addr)];
    let entries = [
        (1, DW_TAG_compile_unit, DW_CHILDREN_yes, (DW_AT_stmt_list, DW_FORM_sec_offset)),
        (2, DW_TAG_subprogram, DW_CHILDREN_no, (DW_AT_external, DW_FORM_flag_present)),
    ];
    let mut table = Vec::new();
    for (number, tag, children, last) in entries {
        table.extend([number, tag.0 as u8, children.0]);
        table.extend(named_range.iter().chain([&last]).flat_map(|(name, form)| [name.0 as u8, form.0 as u8]));
        table.extend([0, 0]);
    }
    table.push(0);
    table
}

fn unit(Function { name, code, source_file, .. }: &Function, line_table: u32) -> Vec<u8> {
    let entry = |number: u8, name: &str| {
        [&[number], name.as_bytes(), &[0], &code.start.to_le_bytes(), &code.end.to_le_bytes()].concat()
    };
    let (first_in_section, address_size, no_more_children) = (&[0; 4], &[8], &[0]);
    let (unit, function) = (entry(1, source_file), entry(2, name));
    with_length(&[
        VERSION,
        first_in_section,
        address_size,
        &unit,
        &line_table.to_le_bytes(),
        &function,
        no_more_children,
    ])
}

fn line_table(Function { code, source_file, lines, .. }: &Function) -> Vec<u8> {
    // Steps of one byte, every row a statement, and only the first three standard opcodes, with their operand counts.
    let parameters = &[1, 1, 1, 0, 1, 4, 0, 1, 1];
    // No folders; then one file, with no folder, time or size.
    let header = with_length(&[parameters, &[0], source_file.as_bytes(), &[0, 0, 0, 0], &[0]]);

    let mut program = [&[0, 9, DW_LNE_set_address.0], &code.start.to_le_bytes()[..]].concat();
    let mut previous = (code.start, 1);
    for &(address, line) in lines {
        advance(&mut program, DW_LNS_advance_pc, (address - previous.0) as i64);
        advance(&mut program, DW_LNS_advance_line, i64::from(line) - i64::from(previous.1));
        program.push(DW_LNS_copy.0);
        previous = (address, line);
    }
    advance(&mut program, DW_LNS_advance_pc, (code.end - previous.0) as i64);
    program.extend([0, 1, DW_LNE_end_sequence.0]);
    with_length(&[VERSION, &header, &program])
}

/// The operand is LEB128 in five bytes, which suits both the signed and the unsigned kind.
fn advance(program: &mut Vec<u8>, opcode: DwLns, by: i64) {
    program.push(opcode.0);
    program.extend((0..5).map(|index| (by >> (7 * index)) as u8 & 0x7f | u8::from(index < 4) << 7));
}

fn with_length(pieces: &[&[u8]]) -> Vec<u8> {
    let body = pieces.concat();
    [&(body.len() as u32).to_le_bytes()[..], &body].concat()
}
