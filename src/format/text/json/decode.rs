//! Turns JSON values, already checked, into a column's type. OpenX bends a value to fit where Hive refuses it.

use datafusion::arrow::array::{ArrayRef, new_null_array};
use datafusion::arrow::buffer::BooleanBuffer;

use super::compact::Compactor;
use super::keys::{Keys, Matching};
use super::strings::Content;
use super::syntax::{Broken, End, Json};
use super::template::Template;
use crate::error::{Error, Kind};
use crate::format::text::kernel::accelerated;
use crate::format::text::parser::{Block, Fault, Tally, excerpt};
use crate::format::text::plan::property::CASE_INSENSITIVE;
use crate::format::text::plan::{ColumnPlan, Plan, Settings};
use crate::format::text::span::{Grid, Span};
use crate::format::text::value::{Lists, rows};
use crate::format::{Part, SerDe};
use crate::types::{RowField, Type};

/// The keys to look for inside the values of some type.
pub(super) enum Shape {
    Scalar,
    /// An array's elements, or a map's values.
    Items(Box<Shape>),
    /// For each field that is wanted, its slot and its shape.
    Fields(Box<Keys>, Vec<Option<(usize, Shape)>>),
}

/// Which keys feed a column or a field.
pub(super) struct Naming<'a> {
    /// Only OpenX has settings.
    openx: Option<Settings<'a>>,
    matching: Matching,
}

impl<'a> Naming<'a> {
    pub fn new(serde: SerDe, settings: Settings<'a>) -> Self {
        let openx = (serde == SerDe::OpenXJson).then_some(settings);
        let matching = Matching {
            ignores_case: openx
                .is_none_or(|openx| openx.get(CASE_INSENSITIVE).is_none() || openx.is_on(CASE_INSENSITIVE)),
            dots_are_underscores: openx.is_some_and(|openx| openx.is_on("dots.in.keys")),
        };
        Self { openx, matching }
    }

    /// The keys for these positions and names, and the slot of each.
    pub fn keys<'n>(&self, names: impl Iterator<Item = (usize, &'n str)>) -> (Keys, Vec<usize>) {
        let keys = names.map(|(position, name)| match self.openx {
            Some(settings) => vec![settings.mapped_key(name)],
            None => vec![name.to_owned(), format!("_col{position}")],
        });
        Keys::new(&keys.collect::<Vec<_>>(), self.matching)
    }

    pub fn shape(&self, ty: &Type, part: &Part) -> Shape {
        match ty {
            Type::Array(item) | Type::Map(_, item) => Shape::Items(Box::new(self.shape(item, &Part::Whole))),
            Type::Row(fields) => {
                let wanted = fields.iter().enumerate().filter(|(at, _)| part.field(*at).is_some());
                let (keys, slots) =
                    self.keys(wanted.map(|(at, field)| (at, field.name.as_deref().unwrap_or_default())));
                let mut slots = slots.into_iter();
                let shapes = fields.iter().enumerate().map(|(at, field)| {
                    let part = part.field(at)?;
                    Some((slots.next()?, self.shape(&field.ty, part)))
                });
                Shape::Fields(Box::new(keys), shapes.collect())
            }
            _ => Shape::Scalar,
        }
    }
}

/// OpenX fills a row from an array too. `slots` are the wanted positions, and the slot of each.
pub(super) fn locate_by_position(
    json: &Json,
    open: usize,
    slots: impl Iterator<Item = (usize, usize)>,
    row: &mut [Span],
) -> End {
    let mut elements = Vec::new();
    let end = push_elements(json, open, &mut elements)?;
    for (position, slot) in slots {
        row[slot] = elements.get(position).copied().unwrap_or(Span::NULL);
    }
    Ok(end)
}

fn push_elements(json: &Json, open: usize, elements: &mut Vec<Span>) -> End {
    json.elements(open, 0, |at| {
        let element = match at {
            Some(at) => Span::new(at, json.value(at, 1)?),
            None => Span::NULL,
        };
        elements.push(element);
        Ok(element.end as usize)
    })
}

/// OpenX cannot choose between two keys that are one in lower case.
pub(super) fn refuse_collision(plan: &Plan, keys: &Keys, json: &Json, open: usize) -> Result<(), Fault> {
    let Some(pair) = keys.collision(json, open).filter(|_| json.lenient) else { return Ok(()) };
    let [first, second] = pair.map(|key| excerpt(key.as_bytes()));
    let error = Kind::HiveCursorError.error(format!("the keys {first} and {second} differ only in case"));
    let hint = format!("{}, and give each key a 'mapping.<column>'", plan.ddl.set(CASE_INSENSITIVE, "false"));
    Err(Fault { at: open, error: error.hint(hint) })
}

/// JSON has no such numbers, so Hive's SerDe writes them as strings.
fn is_not_finite(string: &[u8]) -> bool {
    matches!(string, b"\"NaN\"" | b"\"Infinity\"" | b"\"-Infinity\"")
}

/// Takes the quotes off plain strings that are wanted as text, and passes numbers that are wanted as anything else.
/// Gives the places of the other values.
#[inline(always)]
fn settle_usual(json: Json, is_text: bool, spans: &mut [Span]) -> Vec<u32> {
    let (mut unusual, mut count) = (vec![0; spans.len()], 0);
    for (span, row) in spans.iter_mut().zip(0..) {
        if is_text && json.is_plain_string(*span) {
            *span = span.inside();
        } else {
            unusual[count] = row;
            count += usize::from(!span.is_null() & (is_text | !json.byte(span.start as usize).is_ascii_digit()));
        }
    }
    unusual.truncate(count);
    unusual
}

impl From<Broken> for Fault {
    fn from(broken: Broken) -> Self {
        Self { at: broken.at as usize, error: Error::internal("JSON that was checked is not valid") }
    }
}

pub(super) struct Decoder<'a, 'b> {
    pub json: Json<'a>,
    pub block: &'a mut Block<'b>,
    pub plan: &'a Plan,
    pub column: &'a ColumnPlan,
}

impl Decoder<'_, '_> {
    pub fn decode(
        &mut self,
        ty: &Type,
        shape: &Shape,
        spans: Vec<Span>,
        kept: Option<&BooleanBuffer>,
    ) -> Result<ArrayRef, Fault> {
        match (ty, shape) {
            (Type::Array(element), Shape::Items(shape)) => self.arrays(ty, element, shape, &spans),
            (Type::Map(key, value), Shape::Items(shape)) => self.maps(ty, [key, value], shape, &spans),
            (Type::Row(fields), Shape::Fields(keys, shapes)) => self.rows(ty, fields, keys, shapes, spans),
            _ => self.scalars(ty, spans, kept),
        }
    }

    fn scalars(&mut self, ty: &Type, mut spans: Vec<Span>, kept: Option<&BooleanBuffer>) -> Result<ArrayRef, Fault> {
        let (json, serde, is_text) = (self.json, self.plan.serde, ty.is_text());
        let refuses_strings = serde == SerDe::HiveJson && (ty.is_integer() || ty.is_float());
        let (mut misfits, mut forgiven, mut compactor) = (Tally::default(), Tally::default(), Compactor::new(json));
        if let Some(kept) = kept {
            // No other value can be wrong for a string.
            let is_nested =
                |span: &&Span| serde == SerDe::HiveJson && matches!(json.byte(span.start as usize), b'{' | b'[');
            spans.iter().filter(is_nested).for_each(|span| misfits.add(*span));
            spans = kept.set_indices().map(|row| spans[row]).collect();
        }
        let unusual = accelerated(
            #[inline(always)]
            || settle_usual(json, is_text, &mut spans),
        );
        if is_text {
            self.block.text.rewritten.reserve(unusual.iter().map(|row| spans[*row as usize].len() + 8).sum());
        }
        for row in unusual {
            let span = &mut spans[row as usize];
            let (token, text) = (*span, &mut self.block.text);
            *span = match json.byte(token.start as usize) {
                b'{' | b'[' if is_text && serde != SerDe::HiveJson => {
                    let mut written = Ok(0);
                    let span = text.rewrite(token.start, |out| written = compactor.write(token.start as usize, out));
                    written.map(|_| span)?
                }
                b'{' | b'[' => {
                    misfits.add(token);
                    Span::NULL
                }
                b'"' if refuses_strings && !is_not_finite(token.of(json.bytes)) => {
                    misfits.add(token);
                    Span::NULL
                }
                _ if !is_text && self.column.forgives(ty, json.bare_or_inside(token)) && !json.is_null(token) => {
                    forgiven.add(token);
                    Span::NULL
                }
                _ => match json.content(token) {
                    Content::Plain(span) => span,
                    Content::Escaped(span) => text.rewrite(token.start, |out| json.unescape(span, out)),
                    Content::Bare(_) if json.is_null(token) => Span::NULL,
                    Content::Bare(_) if is_text && json.lenient => super::compact::canonical_span(text, token),
                    Content::Bare(_) => token,
                },
            };
        }
        self.column.misfits(self.block, ty, misfits)?;
        self.column.note_nulls(self.block, ty, forgiven);
        self.column.scalars(self.block, ty, spans, None)
    }

    /// OpenX takes a string of blanks for a missing collection.
    fn is_blank(&self, span: Span) -> bool {
        self.json.lenient && self.json.bare_or_inside(span).trim_ascii().is_empty()
    }

    fn arrays(&mut self, ty: &Type, element: &Type, shape: &Shape, spans: &[Span]) -> Result<ArrayRef, Fault> {
        let (json, mut lists, mut items, mut misfits) =
            (self.json, Lists::new(spans.len()), Vec::new(), Tally::default());
        for span in spans.iter().copied() {
            let mut is_null = json.is_null(span) || json.lenient && span.len() == 2 && self.is_blank(span);
            match json.byte(span.start as usize) {
                b'[' => _ = push_elements(&json, span.start as usize, &mut items)?,
                _ if is_null => {}
                _ if json.lenient => items.push(span),
                _ => {
                    misfits.add(span);
                    is_null = true;
                }
            }
            lists.push(items.len(), is_null);
        }
        self.column.misfits(self.block, ty, misfits)?;
        lists.arrays(self.decode(element, shape, items, None)?)
    }

    fn maps(&mut self, ty: &Type, [key, value]: [&Type; 2], shape: &Shape, spans: &[Span]) -> Result<ArrayRef, Fault> {
        let (json, mut lists, mut misfits) = (self.json, Lists::new(spans.len()), Tally::default());
        let (mut keys, mut values) = (Vec::new(), Vec::new());
        for span in spans.iter().copied() {
            let is_object = json.byte(span.start as usize) == b'{';
            if is_object {
                json.members(span.start as usize, 0, |member| {
                    let end = json.member_value(member, 0)?;
                    keys.push(match member.is_plain {
                        true => member.key.inside(),
                        false => self.block.text.rewrite(member.key.start, |out| json.write_content(member.key, out)),
                    });
                    values.push(Span::new(member.value, end));
                    Ok(end)
                })?;
            } else if !json.is_null(span) && !self.is_blank(span) {
                misfits.add(span);
            }
            lists.push(keys.len(), !is_object);
        }
        self.column.misfits(self.block, ty, misfits)?;
        let keys = lists.distinct(self.column.scalars(self.block, key, keys, None)?, &mut values, true)?;
        lists.maps(keys, self.decode(value, shape, values, None)?)
    }

    fn rows(
        &mut self,
        ty: &Type,
        fields: &[RowField],
        keys: &Keys,
        shapes: &[Option<(usize, Shape)>],
        mut spans: Vec<Span>,
    ) -> Result<ArrayRef, Fault> {
        let (json, mut grid, mut misfits) = (self.json, Grid::default(), Tally::default());
        let mut template = Template::default();
        grid.reset(keys.slots);
        for span in &mut spans {
            let (row, open, mut is_repeated) = (grid.add_row(), span.start as usize, false);
            match json.byte(open) {
                b'{' => _ = template.locate(keys, &json, open, row, &mut is_repeated)?,
                b'[' if json.lenient && !self.plan.is_strict => {
                    let slots = shapes.iter().enumerate().filter_map(|(at, shape)| Some((at, shape.as_ref()?.0)));
                    locate_by_position(&json, open, slots, row)?;
                }
                _ if json.is_null(*span) => *span = Span::NULL,
                _ if self.is_blank(*span) => {}
                _ => misfits.add(std::mem::replace(span, Span::NULL)),
            }
            if is_repeated {
                refuse_collision(self.plan, keys, &json, open)?;
            }
        }
        self.column.misfits(self.block, ty, misfits)?;
        let fields = fields.iter().zip(shapes).map(|(field, shape)| match shape {
            Some((slot, shape)) => self.decode(&field.ty, shape, grid.column(*slot).collect(), None),
            None => Ok(new_null_array(&field.ty.storage(), spans.len())),
        });
        rows(fields.collect::<Result<_, _>>()?, &spans)
    }
}
