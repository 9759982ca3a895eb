//! Moving through text. The cursor always stands at the start of a token.

use jitcore_base::text::printable;

use super::names::Name;
use crate::{Error, Result};

#[derive(Clone, Copy, Default)]
pub struct Cursor<'a> {
    text: &'a [u8],
    /// In 32 bits, adding to it is known not to overflow.
    position: u32,
}

const IN_KEYWORD: u8 = 1;
const IN_NAME: u8 = 2;
/// Also a comment.
const STARTS_SPACE: u8 = 4;

static CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([0; 256], 0u8);
    while byte < 128 {
        classes[byte as usize] = match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' => IN_KEYWORD | IN_NAME,
            b'-' | b'$' | b'.' => IN_NAME,
            0..=b' ' | b';' | b'/' => STARTS_SPACE,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

#[inline(always)]
fn starts_token(byte: u8) -> bool {
    CLASSES[usize::from(byte)] & STARTS_SPACE == 0
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let mut cursor = Self { text, position: 0 };
        cursor.advance(0);
        cursor
    }

    #[inline]
    pub fn offset(&self) -> u32 {
        self.position
    }

    #[inline(always)]
    fn position(&self) -> usize {
        self.position as usize
    }

    #[inline]
    pub fn is_at_end(&self) -> bool {
        self.position() >= self.text.len()
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.text.get(self.position()..).unwrap_or_default()
    }

    /// The next `N` bytes, unless the text ends first.
    #[inline(always)]
    pub fn ahead<const N: usize>(&self) -> Option<&'a [u8; N]> {
        self.text.get(self.position()..self.position() + N)?.try_into().ok()
    }

    /// Whether exactly these bytes are here.
    #[inline(always)]
    pub fn is_at<const N: usize>(&self, bytes: &[u8; N]) -> bool {
        self.ahead() == Some(bytes)
    }

    /// 0 at the end.
    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline(always)]
    pub fn peek_at(&self, distance: usize) -> u8 {
        self.text.get(self.position() + distance).copied().unwrap_or(0)
    }

    /// Moves to a token that is known to start `len` bytes on.
    #[inline(always)]
    pub fn skip(&mut self, len: usize) {
        self.position += len as u32;
    }

    /// Moves past a token of `len` bytes, and the space after it.
    #[inline(always)]
    pub fn advance(&mut self, len: usize) {
        self.position += len as u32;
        match self.ahead() {
            Some(&[b' ', next]) if starts_token(next) => self.position += 1,
            Some(&[first, _]) if starts_token(first) => {}
            _ => self.skip_space(),
        }
    }

    /// What follows most instructions comes first, and needs no frame.
    #[inline(never)]
    fn skip_space(&mut self) {
        match self.rest() {
            [b'\n', b' ', b' ', b'%' | b'a'..=b'z', ..] => self.position += 3,
            [b'\n', b'\n', b'0'..=b'9' | b'a'..=b'z', ..] => self.position += 2,
            _ => self.skip_any_space(),
        }
    }

    #[inline(never)]
    fn skip_any_space(&mut self) {
        let mut rest = self.rest();
        loop {
            rest = match rest {
                // Some forty come between a label and its comment.
                _ if rest.starts_with(&[b' '; 8]) => &rest[8..],
                [b' ' | b'\n' | b'\r' | b'\t' | 0, after @ ..] => after,
                [b';', ..] => &rest[memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())..],
                [b'/', b'*', after @ ..] => match memchr::memmem::find(after, b"*/") {
                    Some(end) => &after[end + 2..],
                    None => break,
                },
                _ => break,
            };
        }
        self.position = (self.text.len() - rest.len()) as u32;
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let is_there = self.peek() == byte;
        if is_there {
            self.advance(1);
        }
        is_there
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected_byte(byte)) }
    }

    #[cold]
    fn expected_byte(&self, byte: u8) -> Error {
        self.expected(&format!("'{}'", char::from(byte)))
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        let found = &self.rest()[..self.run(0, IN_NAME).len().clamp(1, 40).min(self.rest().len())];
        let found = if found.is_empty() { "the end".into() } else { format!("'{}'", printable(found)) };
        Error::invalid(format_args!("expected {what}, found {found}")).at(self.offset())
    }

    #[inline(always)]
    fn run(&self, from: usize, class: u8) -> &'a [u8] {
        let rest = self.text.get(self.position() + from..).unwrap_or_default();
        &rest[..rest.iter().position(|&byte| CLASSES[usize::from(byte)] & class == 0).unwrap_or(rest.len())]
    }

    /// The keyword here, which may be empty. The cursor stays.
    #[inline(always)]
    pub fn word(&self) -> &'a [u8] {
        self.run(0, IN_KEYWORD)
    }

    #[inline(always)]
    pub fn is_at_word<const N: usize>(&self, word: &[u8; N]) -> bool {
        self.is_at(word) && CLASSES[usize::from(self.peek_at(N))] & IN_KEYWORD == 0
    }

    #[inline(always)]
    pub fn eat_word<const N: usize>(&mut self, word: &[u8; N]) -> bool {
        let is_there = self.is_at_word(word);
        if is_there {
            self.advance(N);
        }
        is_there
    }

    #[inline(always)]
    pub fn expect_word<const N: usize>(&mut self, word: &[u8; N]) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(&format!("'{}'", printable(word)))) }
    }

    /// Takes the keyword here if `meaning` knows it.
    #[inline(always)]
    pub fn eat_known<T>(&mut self, meaning: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let word = self.word();
        meaning(word).inspect(|_| self.advance(word.len()))
    }

    /// The value and the length of a whole token of up to four digits, at `from`. They are all read at once.
    #[inline(always)]
    pub fn small_number(&self, from: usize) -> Option<(u32, usize)> {
        let bytes: &[u8; 5] =
            self.text.get(self.position() + from..self.position() + from + 5)?.try_into().ok()?;
        let digits = u32::from_le_bytes(*bytes.first_chunk()?) ^ 0x3030_3030;
        let len = (((digits.wrapping_add(0x7676_7676) | digits) & 0x8080_8080).trailing_zeros() / 8) as usize;
        if len == 0 || CLASSES[usize::from(bytes[len])] & IN_NAME != 0 {
            return None;
        }
        let digits = digits << (32 - 8 * len);
        let pairs = (digits.wrapping_mul(10) + (digits >> 8)) & 0x00ff_00ff;
        Some((pairs.wrapping_mul(100 << 16 | 1) >> 16, len))
    }

    /// The value and the length of the up to 19 digits at `from`.
    #[inline(always)]
    pub fn digits(&self, from: usize) -> (u64, usize) {
        let rest = self.text.get(self.position() + from..).unwrap_or_default();
        let digits = rest[..rest.len().min(19)].iter().map(|byte| byte.wrapping_sub(b'0'));
        digits
            .take_while(|&digit| digit < 10)
            .fold((0, 0), |(value, len), digit| (value * 10 + u64::from(digit), len + 1))
    }

    #[inline(always)]
    pub fn number(&mut self) -> Result<u64> {
        let (value, len) = self.digits(0);
        if len == 0 || self.peek_at(len).is_ascii_digit() {
            return Err(self.expected("a number"));
        }
        self.advance(len);
        Ok(value)
    }

    /// The inside of a quoted string, with its escapes still in it.
    pub fn quoted(&mut self) -> Result<&'a [u8]> {
        let inside = self.rest().strip_prefix(b"\"").ok_or_else(|| self.expected("a string"))?;
        let len = memchr::memchr(b'"', inside).ok_or_else(|| Error::invalid("the string has no end"))?;
        self.advance(len + 2);
        Ok(&inside[..len])
    }

    /// The name that starts after `sigil_len` bytes.
    #[inline(always)]
    pub fn name(&mut self, sigil_len: usize) -> Result<Name<'a>> {
        if let Some((number, len)) = self.small_number(sigil_len) {
            self.advance(sigil_len + len);
            return Ok(Name::Number(number));
        }
        self.other_name(sigil_len)
    }

    #[inline(never)]
    fn other_name(&mut self, sigil_len: usize) -> Result<Name<'a>> {
        let (number, len) = self.digits(sigil_len);
        if (1..10).contains(&len) && CLASSES[usize::from(self.peek_at(sigil_len + len))] & IN_NAME == 0 {
            self.advance(sigil_len + len);
            return Ok(Name::Number(number as u32));
        }
        let name = self.run(sigil_len, IN_NAME);
        if name.is_empty() {
            self.position += sigil_len as u32;
            return if self.peek() == b'"' {
                self.quoted().map(Name::Text)
            } else {
                Err(self.expected("a name"))
            };
        }
        self.advance(sigil_len + name.len());
        Ok(Name::Text(name))
    }

    /// Whether a block's label is here, given the keyword that it would start with.
    #[inline(always)]
    pub fn is_at_label(&self, word: &[u8]) -> bool {
        match self.peek_at(word.len()) {
            b':' | b'.' | b'-' | b'$' => true,
            next => next == b'"' && word.is_empty(),
        }
    }

    /// Moves past the bracket here, its partner, and all between.
    pub fn skip_brackets(&mut self) -> Result<()> {
        let (open, close) = if self.peek() == b'{' { (b'{', b'}') } else { (b'(', b')') };
        let (rest, mut depth, mut is_in_string) = (self.rest(), 0usize, false);
        for position in memchr::memchr3_iter(open, close, b'"', rest) {
            match rest[position] {
                b'"' => is_in_string ^= true,
                _ if is_in_string => {}
                byte if byte == open => depth += 1,
                _ if depth > 1 => depth -= 1,
                _ => {
                    self.advance(position + 1);
                    return Ok(());
                }
            }
        }
        Err(Error::invalid("the bracket is never closed"))
    }

    /// Moves past `!3`, `!"text"`, `!{...}` or `!DIFile(...)`.
    #[inline]
    pub fn skip_metadata(&mut self) -> Result<()> {
        if self.peek() != b'!' {
            return Err(self.expected("metadata"));
        }
        let name = self.run(1, IN_NAME);
        self.advance(1 + name.len());
        match (name.first(), self.peek()) {
            (None, b'"') => self.quoted().map(drop),
            (None, b'{') | (Some(b'A'..=b'Z'), b'(') => self.skip_brackets(),
            (None, _) => Err(self.expected("metadata")),
            _ => Ok(()),
        }
    }

    /// Moves past `!kind !3`.
    #[inline]
    pub fn skip_attachment(&mut self) -> Result<()> {
        self.advance(1 + self.run(1, IN_NAME).len());
        self.skip_metadata()
    }
}

/// Appends what a string's `\\` and `\XX` stand for.
pub fn unescape(mut text: &[u8], bytes: &mut Vec<u8>) {
    let hex = |digit: u8| char::from(digit).to_digit(16);
    bytes.reserve(text.len());
    while let [first, rest @ ..] = text {
        let (byte, len) = match (first, rest) {
            (b'\\', [b'\\', ..]) => (b'\\', 2),
            (b'\\', &[high, low, ..]) => {
                hex(high).zip(hex(low)).map_or((b'\\', 1), |(high, low)| ((high << 4 | low) as u8, 3))
            }
            _ => (*first, 1),
        };
        bytes.push(byte);
        text = &text[len..];
    }
}

#[test]
fn a_small_number_is_a_whole_token_of_digits() {
    for number in 0..12_000u32 {
        for next in [b',', b' ', b'\n', b':', b'/', b'a', b'.', b'-', 0xff] {
            let digits = number.to_string();
            let text = [digits.as_bytes(), &[next], b"99999"].concat();
            let is_small = number < 10_000 && !matches!(next, b'a' | b'.' | b'-');
            assert_eq!(Cursor::new(&text).small_number(0), is_small.then_some((number, digits.len())));
        }
    }
    assert_eq!(Cursor::new(b",12345").small_number(0), None);
}
