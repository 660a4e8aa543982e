//! Text whose fields are told apart by a delimiter: LazySimpleSerDe, OpenCSVSerde, and the CSV of strict tables.
//!
//! A block with no escape in it, and quotes only around whole fields, is the usual kind and need not be walked: each
//! column's spans come straight from the positions of the delimiters.

pub(crate) mod header;
pub(crate) mod lazy;
pub(crate) mod open_csv;
pub(crate) mod quoted;
mod walk;

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use memchr::memmem::Finder;

use self::header::Header;
use self::lazy::Lazy;
use self::open_csv::OpenCsv;
use self::walk::{Unclosed, Walk};
use super::kernel::Tokens;
use super::parser::{Block, Decoding, Fault, Located, Parser, Tally, excerpt};
use super::plan::{Plan, Settings, property};
use super::span::{Grid, Span, line_end};
use crate::error::{Kind, Result};
use crate::format::SerDe;
use crate::report::Notice;

/// The delimiters that people use, most likely first.
pub(crate) const DELIMITERS: [u8; 5] = *b",;\t|\x01";

/// After a block whose quotes are not tidy, so many are walked without asking.
const PAUSE: u8 = 16;

#[derive(Clone)]
enum Dialect {
    Lazy(Arc<Lazy>),
    OpenCsv(Arc<OpenCsv>),
    /// RFC 4180's quotes, with LazySimple's marker and collections if that is the SerDe.
    Quoted(Option<Arc<Lazy>>),
}

#[derive(Clone)]
pub(super) struct DelimitedParser {
    plan: Arc<Plan>,
    dialect: Dialect,
    /// Present if columns are found by their names in each file's header.
    header: Option<Arc<Header>>,
    has_header_lines: bool,
    layout: Layout,
    tokens: Tokens,
    /// If the block was not walked: for each row, which tokens are the line breaks around it.
    lines: Vec<[u32; 2]>,
    /// If it was: the spans of the wanted columns.
    grid: Grid,
    is_walked: bool,
    /// If the block was not walked but has quotes, the quote: it is still around the spans.
    wrapper: Option<u8>,
    /// How many blocks to read before looking for tidy quotes. `None` while there are no quotes.
    pause: Option<u8>,
    /// Whether an earlier line of the file left a quote open.
    has_open_quote: bool,
}

/// Where the columns lie in the file at hand.
#[derive(Clone)]
struct Layout {
    delimiter: u8,
    /// How many fields a row should have.
    width: usize,
    /// Which field each wanted column is.
    fields: Vec<Option<usize>>,
    /// Whether the blanks after a delimiter belong to it.
    is_spaced: bool,
    /// The header as it stands in the file, to know it if it comes again.
    header_line: Option<Arc<Finder<'static>>>,
}

impl DelimitedParser {
    pub fn new(plan: Arc<Plan>, settings: Settings) -> Result<Self> {
        let (delimiter, dialect) = if plan.serde == SerDe::OpenCsv {
            plan.refuse_nested("OpenCSVSerde")?;
            let open_csv = OpenCsv::new(settings)?;
            let (delimiter, is_usual) =
                (open_csv.separator.as_bytes()[0], open_csv.is_ascii() && open_csv.quote == "\"");
            (
                delimiter,
                if plan.is_strict && is_usual { Dialect::Quoted(None) } else { Dialect::OpenCsv(Arc::new(open_csv)) },
            )
        } else {
            let lazy = Arc::new(Lazy::new(settings, plan.columns.iter().map(|column| &column.stored))?);
            (lazy.delimiters[0], if plan.is_strict { Dialect::Quoted(Some(lazy)) } else { Dialect::Lazy(lazy) })
        };
        let fields = plan.columns.iter().map(|column| Some(column.position)).collect();
        Ok(Self {
            header: Header::new(&plan, settings, delimiter).map(Arc::new),
            has_header_lines: settings.count(property::HEADER_LINES)? > 0,
            layout: Layout {
                delimiter,
                width: plan.table().descriptor.columns.len(),
                fields,
                is_spaced: false,
                header_line: None,
            },
            plan,
            dialect,
            tokens: Tokens::default(),
            lines: Vec::new(),
            grid: Grid::default(),
            is_walked: false,
            wrapper: None,
            pause: None,
            has_open_quote: false,
        })
    }

    /// Finds the tokens, and the lines too unless the block has to be walked.
    fn survey(&mut self, block: &Block) {
        let (bytes, delimiter) = (block.text.bytes, self.layout.delimiter);
        let [quote, escape] = match &self.dialect {
            Dialect::Lazy(lazy) => [None, lazy.escape],
            Dialect::OpenCsv(csv) => csv.specials(),
            Dialect::Quoted(_) => [Some(b'"'), None],
        };
        self.wrapper = quote.filter(|quote| {
            self.pause == Some(0)
                && self.tokens.find_outside_quotes(bytes, delimiter, *quote, escape)
                && self.find_lines(block)
        });
        self.is_walked = self.wrapper.is_none() && {
            self.tokens.find(bytes, delimiter, [quote, escape]);
            let pause = self.pause.map_or(0, |pause| pause.checked_sub(1).unwrap_or(PAUSE));
            self.pause = self.tokens.has_specials().then_some(pause);
            self.tokens.has_specials() || !self.find_lines(block)
        };
    }

    /// Finds the lines from the tokens alone, and says whether that is all that they need.
    fn find_lines(&mut self, block: &Block) -> bool {
        let (bytes, positions) = (block.text.bytes, self.tokens.positions());
        let pairs = self.tokens.breaks().windows(2).map(|pair| [pair[0], pair[1]]);
        self.lines.clear();
        if self.tokens.has_returns() {
            let is_within_crlf = |[before, end]: &[u32; 2]| {
                Span { start: positions[*before as usize], end: positions[*end as usize] + 1 }.of(bytes) == b"\r\n"
            };
            self.lines.extend(pairs.filter(|line| !is_within_crlf(line)));
        } else {
            self.lines.extend(pairs);
        }
        let length = |[before, end]: &[u32; 2]| positions[*end as usize].wrapping_sub(positions[*before as usize]);
        let (width, delimiter) = (self.layout.width as u32, self.layout.delimiter);
        let has_value = |[before, end]: &[u32; 2]| {
            let line = Span { start: positions[*before as usize].wrapping_add(1), end: positions[*end as usize] };
            line.of(bytes).iter().any(|byte| *byte != delimiter && *byte != b'"' && !byte.is_ascii_whitespace())
        };
        match &self.dialect {
            Dialect::Lazy(lazy) => !lazy.last_takes_rest,
            Dialect::OpenCsv(open_csv) => open_csv.is_ascii() && self.lines.iter().all(|line| length(line) > 1),
            Dialect::Quoted(_) if self.layout.is_spaced => false,
            Dialect::Quoted(_) if self.layout.header_line.as_ref().is_some_and(|line| line.find(bytes).is_some()) => {
                false
            }
            Dialect::Quoted(_) => self.lines.iter().all(|line| line[1] - line[0] == width && has_value(line)),
        }
    }

    /// Reads the block record by record, and gives the length of the whole ones.
    fn walk(&mut self, block: &mut Block) -> Result<usize, Fault> {
        let (plan, bytes) = (&*self.plan, block.text.bytes);
        let Layout { delimiter, width, .. } = self.layout;
        let (mut walk, mut fields) = (Walk::new(bytes, &self.tokens, delimiter), Vec::new());
        let (mut unclosed, mut short, mut length) = (Tally::default(), Tally::default(), 0);
        self.grid.reset(self.layout.fields.len());
        while length < bytes.len() && self.grid.rows() < block.max_rows {
            fields.clear();
            let closed = match &self.dialect {
                Dialect::Lazy(lazy) => lazy.record(&mut walk, width, &mut fields),
                Dialect::OpenCsv(csv) => csv.record(&mut walk, &mut block.text, plan.is_multiline, &mut fields),
                Dialect::Quoted(_) => quoted::record(&mut walk, &mut block.text, plan.is_multiline, &mut fields),
            };
            let line = || Span::new(length, line_end(bytes, length).0);
            match (closed, &self.dialect) {
                (Ok(()), _) => {}
                (Err(Unclosed), _) if plan.is_multiline && !block.is_last => break,
                (Err(Unclosed), Dialect::OpenCsv(csv))
                    if !(plan.is_multiline || self.has_open_quote && csv.starts_in_quotes(line().of(bytes))) =>
                {
                    self.has_open_quote = true;
                    unclosed.add(line());
                }
                (Err(Unclosed), _) => return Err(unclosed_quote(plan, unclosed.first().unwrap_or_else(line), bytes)),
            }
            if self.layout.is_spaced {
                fields.iter_mut().for_each(|field| quoted::trim_start(bytes, field));
            }
            let is_empty = |field: &Span| block.text.get(*field).trim_ascii().is_empty();
            let is_header =
                |line: &Arc<Finder>| header::is_repeat(&bytes[length..walk.at.min(bytes.len())], line.needle());
            if !(plan.is_strict && fields.iter().all(is_empty)
                || self.layout.header_line.as_ref().is_some_and(is_header))
            {
                if plan.is_strict && !fields.iter().skip(width).all(is_empty) {
                    let message = format!("{} has {} fields, not {width}", excerpt(line().of(bytes)), fields.len());
                    let hint = "put quotes around a value that holds the delimiter, or add the columns that are new";
                    return Err(Fault { at: length, error: Kind::HiveBadData.error(message).hint(hint) });
                } else if plan.is_strict && fields.len() < width {
                    short.add(line());
                }
                for (span, field) in self.grid.add_row().iter_mut().zip(&self.layout.fields) {
                    *span = field.and_then(|field| fields.get(field)).copied().unwrap_or(Span::NULL);
                }
            }
            length = walk.at;
        }
        let table = &plan.table().name;
        block.note_rows(unclosed, |_| {
            Notice::new(format!("lines of {table} leave a quote open, so that field and the later ones are NULL"))
                .hint(format!("if values hold line breaks, {}", plan.ddl.set(property::MULTILINE, "true")))
        });
        block.note(short, |line| {
            Notice::new(format!("rows of {table} have too few fields, so their last columns are NULL"))
                .hint(format!("the first is {}", excerpt(line)))
        });
        Ok(length)
    }

    fn note_wrong_delimiter(&self, block: &mut Block, Located { rows, length }: &Located) {
        let bytes = &block.text.bytes[..*length];
        let has_delimiter = match &self.dialect {
            Dialect::OpenCsv(csv) if !csv.is_ascii() => memchr::memmem::find(bytes, csv.separator.as_bytes()).is_some(),
            _ => bytes.contains(&self.layout.delimiter),
        };
        if has_delimiter || self.layout.width < 2 || bytes.trim_ascii().is_empty() {
            return;
        }
        let key = if self.plan.serde == SerDe::OpenCsv { property::SEPARATOR } else { property::DELIMITER };
        block.note_rows(Tally::of(*rows as u64, Span::new(0, line_end(bytes, 0).0)), |line| {
            let count = |delimiter: &u8| line.iter().filter(|byte| *byte == delimiter).count();
            let likely = DELIMITERS.into_iter().rev().max_by_key(count).filter(|delimiter| count(delimiter) > 0);
            let likely = likely.or(Some(b' ').filter(|blank| count(blank) > 0));
            let (table, delimiter) = (&self.plan.table().name, excerpt(&[self.layout.delimiter]));
            let message = format!("rows of {table} lack its delimiter, {delimiter}, so each is a single field");
            Notice::new(message).hint(match likely {
                Some(likely) => self.plan.ddl.set(key, &char::from(likely).to_string()),
                None => format!("the first is {}", excerpt(line)),
            })
        });
    }
}

fn unclosed_quote(plan: &Plan, line: Span, bytes: &[u8]) -> Fault {
    let (line, at) = (excerpt(line.of(bytes)), line.start as usize);
    let error = if plan.is_multiline {
        Kind::HiveBadData.error(format!("a quote in {line} is never closed"))
    } else {
        Kind::HiveBadData
            .error(format!("{line} has a line break inside quotes, where Athena would cut the row in two"))
            .hint(format!("to keep it in the value, {}", plan.ddl.set(property::MULTILINE, "true")))
    };
    Fault { at, error }
}

impl Parser for DelimitedParser {
    fn duplicate(&self) -> Box<dyn Parser> {
        Box::new(self.clone())
    }

    fn begin(&mut self, head: &mut Block) -> Result<usize, Fault> {
        self.has_open_quote = false;
        if let Some(header) = &self.header {
            return header.find(head, &mut self.layout);
        }
        if !self.has_header_lines {
            header::note_if_read_as_data(head, &self.plan, self.layout.delimiter);
        }
        Ok(0)
    }

    fn locate(&mut self, block: &mut Block) -> Result<Located, Fault> {
        self.survey(block);
        let located = if self.is_walked {
            let length = self.walk(block)?;
            Located { rows: self.grid.rows(), length }
        } else {
            let first_left =
                self.lines.get(block.max_rows).map(|[before, _]| self.tokens.positions()[*before as usize]);
            self.lines.truncate(block.max_rows);
            Located {
                rows: self.lines.len(),
                length: first_left.map_or(block.text.bytes.len(), |end| end as usize + 1),
            }
        };
        self.note_wrong_delimiter(block, &located);
        if self.header.is_some() && self.layout.width > 1 && block.is_last && located.length >= block.text.bytes.len() {
            header::note_if_total(block, &self.plan, self.layout.delimiter);
        }
        Ok(located)
    }

    fn spans(&self, wanted: usize) -> Vec<Span> {
        if self.is_walked {
            return self.grid.column(wanted).collect();
        }
        let Some(field) = self.layout.fields[wanted] else { return vec![Span::NULL; self.lines.len()] };
        let positions = self.tokens.positions();
        let span =
            |[before, end]: &[u32; 2]| match positions.get(*before as usize + field..*before as usize + field + 2) {
                Some([opening, closing]) if *before as usize + field < *end as usize => {
                    Span { start: opening.wrapping_add(1), end: *closing }
                }
                _ => Span::NULL,
            };
        self.lines.iter().map(span).collect()
    }

    fn decode(&self, block: &mut Block, wanted: Decoding, mut spans: Vec<Span>) -> Result<ArrayRef, Fault> {
        if let Some(quote) = &self.wrapper {
            for span in &mut spans {
                let is_wrapped = u32::from(block.text.bytes.get(span.start as usize) == Some(quote));
                *span = Span { start: span.start + is_wrapped, end: span.end - is_wrapped };
            }
        }
        match &self.dialect {
            Dialect::Lazy(lazy) | Dialect::Quoted(Some(lazy)) => lazy.column(block, wanted, spans),
            _ => wanted.column.scalars(block, &wanted.column.stored, spans, wanted.kept),
        }
    }
}
