//! Where values lie. Parsers pass spans about, and only the last step copies or converts the bytes.

/// The bytes of one value in a [`Text`], or NULL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

/// Set in the positions of rewritten values. Blocks are far shorter than this.
const REWRITTEN: u32 = 1 << 31;

impl Span {
    pub const NULL: Self = Self { start: u32::MAX, end: u32::MAX };

    #[inline(always)]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.start == u32::MAX
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.end.wrapping_sub(self.start) as usize
    }

    /// Without its first and last byte, which are quotes.
    #[inline(always)]
    pub fn inside(self) -> Self {
        Self { start: self.start + 1, end: self.end - 1 }
    }

    /// Its bytes in a block. There are none for NULL or a rewritten value.
    #[inline(always)]
    pub fn of(self, bytes: &[u8]) -> &[u8] {
        bytes.get(self.start as usize..self.end as usize).unwrap_or_default()
    }
}

/// The bytes of a block, and of those values in it that had to be rewritten, as when they held escapes.
pub(crate) struct Text<'a> {
    pub bytes: &'a [u8],
    /// Each value comes after its position in `bytes`.
    pub rewritten: Vec<u8>,
}

impl<'a> Text<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, rewritten: Vec::new() }
    }

    /// A value and all that follows it, so that a whole word can be loaded.
    #[inline(always)]
    pub fn from(&self, span: Span) -> &[u8] {
        let rewritten = || self.rewritten.get((span.start ^ REWRITTEN) as usize..);
        self.bytes.get(span.start as usize..).or_else(rewritten).unwrap_or_default()
    }

    #[inline(always)]
    pub fn get(&self, span: Span) -> &[u8] {
        self.from(span).get(..span.len()).unwrap_or_default()
    }

    /// Makes a value of whatever `write` appends, in place of the one that starts at `origin`.
    pub fn rewrite(&mut self, origin: u32, write: impl FnOnce(&mut Vec<u8>)) -> Span {
        self.rewritten.extend(origin.to_le_bytes());
        let start = self.rewritten.len() as u32;
        write(&mut self.rewritten);
        Span { start: start | REWRITTEN, end: self.rewritten.len() as u32 | REWRITTEN }
    }

    /// Where in the block a value came from.
    pub fn origin(&self, span: Span) -> usize {
        let before = self.rewritten.get(..(span.start ^ REWRITTEN) as usize).and_then(<[u8]>::last_chunk);
        before.map_or(span.start, |origin| u32::from_le_bytes(*origin)) as usize
    }
}

/// Rows of spans, all of one width.
#[derive(Clone, Default)]
pub(crate) struct Grid {
    spans: Vec<Span>,
    width: usize,
    rows: usize,
}

impl Grid {
    pub fn reset(&mut self, width: usize) {
        self.spans.clear();
        (self.width, self.rows) = (width, 0);
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Adds a row of NULLs.
    #[inline(always)]
    pub fn add_row(&mut self) -> &mut [Span] {
        let start = self.rows * self.width;
        if self.spans.len() < start + self.width {
            // Many rows at a time, since filling a few bytes costs a call.
            self.spans.resize(start + start / 8 + 8 * self.width, Span::NULL);
        }
        self.rows += 1;
        &mut self.spans[start..start + self.width]
    }

    pub fn truncate(&mut self, rows: usize) {
        self.rows = self.rows.min(rows);
        self.spans.truncate(self.rows * self.width);
    }

    pub fn column(&self, column: usize) -> impl Iterator<Item = Span> {
        let rows = &self.spans[..self.rows * self.width];
        rows.chunks_exact(self.width.max(1)).map(move |row| row.get(column).copied().unwrap_or(Span::NULL))
    }
}

/// The end of the line that holds a position, and the start of the next. LF, CRLF and a lone CR all end one.
#[inline]
pub(crate) fn line_end(bytes: &[u8], from: usize) -> (usize, usize) {
    let found = bytes.get(from..).and_then(|rest| memchr::memchr2(b'\n', b'\r', rest));
    let end = found.map_or(bytes.len(), |length| from + length);
    (end, after_break(bytes, end))
}

/// The start of the line after the one that ends at a position.
#[inline(always)]
pub(crate) fn after_break(bytes: &[u8], end: usize) -> usize {
    (end + if bytes.get(end..end + 2) == Some(b"\r\n") { 2 } else { 1 }).min(bytes.len())
}

/// How many lines end before a position.
pub(crate) fn count_breaks(bytes: &[u8], end: usize) -> u64 {
    let before = &bytes[..end.min(bytes.len())];
    let lone_returns = memchr::memchr_iter(b'\r', before).filter(|at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', before).count() + lone_returns.count()) as u64
}
