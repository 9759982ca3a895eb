/// For build scripts: links src/disasm/cpu/aarch64/stand_ins.rs in the place of 600 KB of Capstone's unused tables.
fn stand_in_flags() -> impl Iterator<Item = String> {
    let unused = "get_insn_id get_op_access map_insn map_sys_op insn_name reg_name group_name".split(' ');
    unused.map(|name| format!("-Wl,--wrap=AArch64_{name},--undefined=__wrap_AArch64_{name}"))
}
