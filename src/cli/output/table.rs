//! The framed table. On a screen it is made to fit; elsewhere every value is whole and the rows stream.

use std::borrow::Cow;

use console::{Style, truncate_str};
use datafusion::arrow::array::RecordBatch;
use futures::TryStreamExt;
use itertools::Itertools;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{Layout, Sink, convert};
use crate::cli::terminal::one_line;
use crate::error::Result;
use crate::rows::{BatchText, ResultColumn, Rows};

/// How many rows are measured before the first is printed. Wider values further on widen their column from there.
const MEASURED_ROWS: usize = 10_000;
/// Off a screen, a longer value sticks out of its column instead of padding every other row to its length.
const WIDEST_COLUMN: usize = 400;
/// Columns are left out rather than have names or values cut shorter than this.
const NARROWEST_COLUMN: usize = 10;
/// A value that does not fit is wrapped in a result of up to this many rows, and cut short in a longer one.
const WRAPPED_ROWS: usize = 5;
/// The `│ ` before a value and the blank after it.
const MARGIN: usize = 3;

/// Prints the table and gives its number of rows.
pub(super) async fn print(rows: Rows, layout: Layout, sink: Sink<'_>, hidden_columns: &mut usize) -> Result<u64> {
    let mut frame = Frame::new(&rows.columns, layout.screen.is_some());
    let mut grids = convert(rows, layout.threads, |columns, batch, _| Grid::new(columns, batch));
    let (mut first, mut count) = (Vec::new(), 0);
    while (layout.screen.is_some() || count < MEASURED_ROWS)
        && let Some(grid) = grids.try_next().await?
    {
        count += grid.rows();
        frame.widen(&grid);
        first.push(grid);
    }
    if let Some(screen) = layout.screen {
        *hidden_columns = frame.fit(screen.width);
        frame.overflow = if count <= WRAPPED_ROWS || frame.columns.len() == 1 { Overflow::Wrap } else { Overflow::Cut };
    }
    sink(&frame.heading(count > 0))?;
    first.iter().try_for_each(|grid| sink(&frame.rows(grid)))?;
    while let Some(grid) = grids.try_next().await? {
        count += grid.rows();
        frame.widen(&grid);
        sink(&frame.rows(&grid))?;
    }
    sink(&frame.rule(["└", "┴", "┘"]))?;
    Ok(count as u64)
}

/// The values of a batch as safe text, row after row in one buffer.
struct Grid {
    text: String,
    cells: Vec<Cell>,
    widths: Vec<usize>,
}

struct Cell {
    bytes: std::ops::Range<usize>,
    width: usize,
    is_null: bool,
}

impl Grid {
    fn new(columns: &[ResultColumn], batch: &RecordBatch) -> Result<Self> {
        let cells = Vec::with_capacity(batch.num_rows() * columns.len());
        let mut grid = Self { text: String::new(), cells, widths: vec![0; columns.len()] };
        let mut values = BatchText::new(columns, batch)?;
        for (row, column) in (0..batch.num_rows()).cartesian_product(0..columns.len()) {
            let value = values.get(row, column);
            let text = one_line(value.unwrap_or("NULL"));
            let (start, width) = (grid.text.len(), if text.is_ascii() { text.len() } else { text.width() });
            grid.text.push_str(&text);
            grid.cells.push(Cell { bytes: start..grid.text.len(), width, is_null: value.is_none() });
            grid.widths[column] = grid.widths[column].max(width);
        }
        Ok(grid)
    }

    fn rows(&self) -> usize {
        self.cells.len() / self.widths.len().max(1)
    }
}

struct Column {
    name: String,
    ty: String,
    width: usize,
    /// How far it may be squeezed: its type may be cut short, but never a number.
    least: usize,
    is_number: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Overflow {
    StickOut,
    Wrap,
    Cut,
}

struct Frame {
    columns: Vec<Column>,
    overflow: Overflow,
    faint: Style,
    bold: Style,
    /// The upright stroke, styled once.
    bar: String,
}

impl Frame {
    fn new(columns: &[ResultColumn], on_screen: bool) -> Self {
        let column = |column: &ResultColumn| {
            let (name, ty) = (one_line(&column.name).into_owned(), one_line(&column.ty.to_string()).into_owned());
            Column {
                width: name.width().max(ty.width()),
                least: name.width().clamp("NULL".len(), NARROWEST_COLUMN),
                name,
                ty,
                is_number: column.ty.is_number(),
            }
        };
        let plain = Style::new().force_styling(on_screen && console::colors_enabled());
        let (faint, bold) = (plain.clone().dim(), plain.bold());
        let bar = faint.apply_to("│").to_string();
        Self { columns: columns.iter().map(column).collect(), overflow: Overflow::StickOut, faint, bold, bar }
    }

    fn widen(&mut self, grid: &Grid) {
        for (column, width) in self.columns.iter_mut().zip(&grid.widths) {
            column.width = column.width.max(WIDEST_COLUMN.min(*width));
            column.least = column.least.max(if column.is_number { *width } else { NARROWEST_COLUMN.min(*width) });
        }
    }

    /// Narrows the widest columns. Gives how many columns on the right had to go.
    fn fit(&mut self, screen: usize) -> usize {
        let mut needed = 1;
        let fits = |column: &&Column| {
            needed += column.least + MARGIN;
            needed <= screen
        };
        let kept = self.columns.iter().take_while(fits).count().max(1);
        let hidden = self.columns.drain(kept.min(self.columns.len())..).count();
        while self.columns.iter().map(|column| column.width + MARGIN).sum::<usize>() >= screen
            && let Some(widest) =
                self.columns.iter_mut().filter(|column| column.width > column.least).max_by_key(|column| column.width)
        {
            widest.width -= 1;
        }
        hidden
    }

    fn rule(&self, [left, middle, right]: [&str; 3]) -> String {
        let strokes = self.columns.iter().map(|column| "─".repeat(column.width + 2)).join(middle);
        format!("{}\n", self.faint.apply_to(format!("{left}{strokes}{right}")))
    }

    fn heading(&self, has_rows: bool) -> String {
        let mut out = self.rule(["┌", "┬", "┐"]);
        self.cut_line(self.columns.iter().map(|column| (column.name.as_str(), Some(&self.bold))), &mut out);
        self.cut_line(self.columns.iter().map(|column| (column.ty.as_str(), Some(&self.faint))), &mut out);
        if has_rows {
            out += &self.rule(["├", "┼", "┤"]);
        }
        out
    }

    fn rows(&self, grid: &Grid) -> String {
        let line: usize = self.columns.iter().map(|column| column.width + self.bar.len() + MARGIN).sum();
        let mut out = String::with_capacity(grid.rows() * line);
        for cells in grid.cells.chunks(grid.widths.len().max(1)) {
            let values = cells.iter().map(|cell| (&grid.text[cell.bytes.clone()], cell.is_null.then_some(&self.faint)));
            match self.overflow {
                Overflow::StickOut => {
                    self.line(values.zip(cells).map(|((text, _), cell)| (text.into(), cell.width, None)), &mut out);
                }
                Overflow::Cut => self.cut_line(values, &mut out),
                Overflow::Wrap => self.wrapped_lines(values, &mut out),
            }
        }
        out
    }

    fn cut_line<'a>(&self, values: impl Iterator<Item = (&'a str, Option<&'a Style>)>, out: &mut String) {
        let cut = |((text, style), column): ((&'a str, _), &Column)| {
            let text = if text.width() > column.width { truncate_str(text, column.width, "…") } else { text.into() };
            let width = text.width();
            (text, width, style)
        };
        self.line(values.zip(&self.columns).map(cut), out);
    }

    fn wrapped_lines<'a>(&self, values: impl Iterator<Item = (&'a str, Option<&'a Style>)>, out: &mut String) {
        let cells =
            values.zip(&self.columns).map(|((text, style), column)| (wrap(text, column.width), style)).collect_vec();
        for at in 0..cells.iter().map(|(lines, _)| lines.len()).max().unwrap_or(0) {
            self.cut_line(cells.iter().map(|(lines, style)| (lines.get(at).copied().unwrap_or(""), *style)), out);
        }
    }

    /// One line from each column's text, the width of that text, and its style.
    fn line<'a>(&self, values: impl Iterator<Item = (Cow<'a, str>, usize, Option<&'a Style>)>, out: &mut String) {
        for ((text, width, style), column) in values.zip(&self.columns) {
            let padding = column.width.saturating_sub(width);
            let (before, after) = if column.is_number { (padding, 0) } else { (0, padding) };
            out.push_str(&self.bar);
            pad(out, before + 1);
            out.push_str(&style.map(|style| style.apply_to(&text).to_string()).map_or(text, Cow::Owned));
            pad(out, after + 1);
        }
        out.extend([self.bar.as_str(), "\n"]);
    }
}

fn pad(out: &mut String, mut count: usize) {
    const BLANKS: &str = "                                ";
    while count > 0 {
        let some = count.min(BLANKS.len());
        out.push_str(&BLANKS[..some]);
        count -= some;
    }
}

/// Lines of at most `width`, broken after a blank where there is one.
fn wrap(text: &str, width: usize) -> Vec<&str> {
    let (mut lines, mut start, mut used) = (Vec::new(), 0, 0);
    for (at, c) in text.char_indices() {
        let needed = c.width().unwrap_or(0);
        if used + needed > width && at > start {
            let end = text[start..at].rfind(' ').map_or(at, |blank| start + blank + 1);
            lines.push(&text[start..end]);
            (start, used) = (end, text[end..at].width());
        }
        used += needed;
    }
    lines.push(&text[start..]);
    lines
}
