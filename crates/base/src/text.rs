//! Users' bytes as text that is safe to show.

/// `bytes` with control characters escaped, so that a name cannot drive a terminal or forge a line.
pub fn printable(bytes: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(bytes)
        && bytes.iter().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~'))
    {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for character in String::from_utf8_lossy(bytes).chars() {
        if character.is_control() {
            text.extend(character.escape_default());
        } else {
            text.push(character);
        }
    }
    text
}
