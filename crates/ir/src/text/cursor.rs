//! Moving through text. The cursor always stands at the start of a token.

use jitcore_base::text::printable;

use super::names::Name;
use crate::{Error, Result};

#[derive(Clone, Copy, Default)]
pub struct Cursor<'a> {
    text: &'a [u8],
    position: usize,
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

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let mut cursor = Self { text, position: 0 };
        cursor.advance(0);
        cursor
    }

    #[inline]
    pub fn offset(&self) -> u32 {
        self.position as u32
    }

    #[inline]
    pub fn is_at_end(&self) -> bool {
        self.position >= self.text.len()
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.text.get(self.position..).unwrap_or_default()
    }

    /// 0 at the end.
    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline(always)]
    pub fn peek_at(&self, distance: usize) -> u8 {
        self.text.get(self.position + distance).copied().unwrap_or(0)
    }

    /// Moves past a token of `len` bytes, and the space after it.
    #[inline(always)]
    pub fn advance(&mut self, len: usize) {
        self.position += len;
        let starts_token = |byte: u8| CLASSES[usize::from(byte)] & STARTS_SPACE == 0;
        match self.text.get(self.position..self.position + 2) {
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
        self.position = self.text.len() - rest.len();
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
        let rest = self.text.get(self.position + from..).unwrap_or_default();
        &rest[..rest.iter().position(|&byte| CLASSES[usize::from(byte)] & class == 0).unwrap_or(rest.len())]
    }

    /// The keyword here, which may be empty. The cursor stays.
    #[inline(always)]
    pub fn word(&self) -> &'a [u8] {
        self.run(0, IN_KEYWORD)
    }

    #[inline(always)]
    pub fn is_at_word<const N: usize>(&self, word: &[u8; N]) -> bool {
        self.rest().first_chunk() == Some(word) && CLASSES[usize::from(self.peek_at(N))] & IN_KEYWORD == 0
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

    /// The value and the length of the up to 19 digits at `from`.
    #[inline(always)]
    pub fn digits(&self, from: usize) -> (u64, usize) {
        let (mut value, mut len) = (0, 0);
        while let digit @ 0..=9 = self.peek_at(from + len).wrapping_sub(b'0')
            && len < 19
        {
            (value, len) = (value * 10 + u64::from(digit), len + 1);
        }
        (value, len)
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
        let (number, len) = self.digits(sigil_len);
        if (1..10).contains(&len) && CLASSES[usize::from(self.peek_at(sigil_len + len))] & IN_NAME == 0 {
            self.advance(sigil_len + len);
            return Ok(Name::Number(number as u32));
        }
        self.spelled_name(sigil_len)
    }

    #[inline]
    fn spelled_name(&mut self, sigil_len: usize) -> Result<Name<'a>> {
        let name = self.run(sigil_len, IN_NAME);
        if name.is_empty() {
            self.position += sigil_len;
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
