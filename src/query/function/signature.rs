//! The notation of the function table, and how its patterns are fitted to the types of a call.
//!
//! | Written | Takes |
//! |---|---|
//! | `bigint`, `varchar`, `interval day to second`, ... | whatever converts to that type |
//! | `varchar(x)`, `char(x)`, `decimal(p, s)`, `time(p)`, `timestamp(p)`, and those two `with time zone` | any size; a repeated letter is the greatest of its sizes, and may be used in the result |
//! | `char`, `decimal`, `time`, `timestamp`, `timestamp with time zone` | any size, each argument its own |
//! | `timestamp(3)`, `varchar(1)` | that size |
//! | `T` (any capital) | any type; a repeated letter is the common type. `O` must be orderable, and `I` an integer |
//! | `any` | any type, each argument its own; not inside another pattern |
//! | `array(T)`, `map(K, V)`, `row(K, V)` | nested types |
//! | `function(T, U)` | a lambda from `T` to `U` |
//! | `T...` | one or more; last only |

use std::collections::HashMap;

use crate::types::Type;

const UNBOUNDED: u32 = u32::MAX;

#[derive(Debug)]
pub(super) struct Signature {
    parameters: Vec<Pattern>,
    variadic: bool,
    pub result: Pattern,
}

#[derive(Debug)]
pub(super) enum Pattern {
    Exact(Type),
    Variable(char),
    Any,
    /// The smallest type of a family, and the sizes wanted.
    Sized(Type, Vec<Size>),
    Array(Box<Pattern>),
    Map(Box<Pattern>, Box<Pattern>),
    Row(Vec<Pattern>),
    Lambda(Vec<Pattern>, Box<Pattern>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Size {
    Fixed(u32),
    Named(char),
    Unnamed(usize),
}

impl Signature {
    pub fn parse(text: &str) -> Option<Self> {
        let mut reader = Reader { rest: &text[text.find('(')?..], unnamed: 0 };
        let parameters = reader.list(Reader::pattern)?;
        reader.eat("->").then_some(())?;
        let result = reader.pattern()?;
        reader.rest.is_empty().then_some(Self { parameters, variadic: text.contains("..."), result })
    }

    /// One pattern for each of `count` arguments.
    pub fn parameters(&self, count: usize) -> Option<Vec<&Pattern>> {
        let repeated = self.parameters.last().filter(|_| self.variadic).into_iter().cycle();
        let fits = count == self.parameters.len() || (self.variadic && count > self.parameters.len());
        fits.then(|| self.parameters.iter().chain(repeated).take(count).collect())
    }
}

struct Reader<'a> {
    rest: &'a str,
    unnamed: usize,
}

impl<'a> Reader<'a> {
    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn word(&mut self) -> &'a str {
        let word = self.rest.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
        self.eat(word);
        word
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        if self.eat("(") {
            while !self.eat(")") {
                items.push(item(self)?);
                let _ = self.eat(",") || self.eat("...");
            }
        }
        Some(items)
    }

    fn size(&mut self) -> Option<Size> {
        let word = self.word();
        word.parse().map(Size::Fixed).or_else(|_| word.parse().map(Size::Named)).ok()
    }

    fn sized(&mut self, smallest: Type) -> Option<Pattern> {
        let mut sizes = self.list(Self::size)?;
        while sizes.len() < sizes_of(&smallest).len() {
            self.unnamed += 1;
            sizes.push(Size::Unnamed(self.unnamed));
        }
        let zoned = if smallest == Type::Time(0) { Type::TimeTz(0) } else { Type::TimestampTz(0) };
        Some(Pattern::Sized(if self.eat("with time zone") { zoned } else { smallest }, sizes))
    }

    fn pattern(&mut self) -> Option<Pattern> {
        if !self.rest.starts_with("varchar(")
            && let Some(plain) = Type::PLAIN.into_iter().find(|ty| ty.plain_name().is_some_and(|name| self.eat(name)))
        {
            return Some(Pattern::Exact(plain));
        }
        let word = self.word();
        match word {
            "any" => return Some(Pattern::Any),
            "varchar" => return self.sized(Type::Varchar(Some(0))),
            "char" => return self.sized(Type::Char(0)),
            "decimal" => return self.sized(Type::Decimal(1, 0)),
            "time" => return self.sized(Type::Time(0)),
            "timestamp" => return self.sized(Type::Timestamp(0)),
            _ => {}
        }
        let mut inner = self.list(Self::pattern)?;
        Some(match word {
            "array" => Pattern::Array(Box::new(inner.pop()?)),
            "map" => {
                let value = inner.pop()?;
                Pattern::Map(Box::new(inner.pop()?), Box::new(value))
            }
            "row" => Pattern::Row(inner),
            "function" => {
                let result = inner.pop()?;
                Pattern::Lambda(inner, Box::new(result))
            }
            _ => Pattern::Variable(word.parse().ok().filter(char::is_ascii_uppercase)?),
        })
    }
}

fn sizes_of(ty: &Type) -> Vec<u32> {
    match *ty {
        Type::Varchar(length) => vec![length.unwrap_or(UNBOUNDED)],
        Type::Char(length) => vec![length],
        Type::Decimal(precision, scale) => vec![precision.into(), scale.into()],
        Type::Time(digits) | Type::TimeTz(digits) | Type::Timestamp(digits) | Type::TimestampTz(digits) => {
            vec![digits.into()]
        }
        _ => Vec::new(),
    }
}

/// The sizes that a bare NULL takes.
fn default_sizes(smallest: &Type) -> Vec<u32> {
    match smallest {
        Type::Time(_) | Type::TimeTz(_) | Type::Timestamp(_) | Type::TimestampTz(_) => vec![3],
        _ => sizes_of(smallest),
    }
}

/// What the letters of one signature stand for in one call.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Bindings {
    types: HashMap<char, Type>,
    sizes: HashMap<Size, u32>,
}

impl Bindings {
    /// Widens the letters until `actual` converts to the pattern. `None` if it cannot.
    pub fn fit(&mut self, pattern: &Pattern, actual: &Type) -> Option<()> {
        match (pattern, actual) {
            (Pattern::Any, _) | (_, Type::Unknown) => Some(()),
            (Pattern::Exact(wanted), _) => actual.coerces_to(wanted).then_some(()),
            (Pattern::Variable(letter), _) => {
                let bound = self.types.entry(*letter).or_insert(Type::Unknown);
                *bound = bound.common(actual)?;
                ((*letter != 'O' || bound.is_orderable()) && (*letter != 'I' || bound.is_integer())).then_some(())
            }
            (Pattern::Sized(smallest, sizes), _) => {
                let in_family = |ty: &Type| std::mem::discriminant(ty) == std::mem::discriminant(smallest);
                let member =
                    if in_family(actual) { actual.clone() } else { smallest.common(actual).filter(in_family)? };
                sizes.iter().zip(sizes_of(&member)).try_for_each(|(size, actual)| {
                    let bound = self.sizes.entry(*size).or_default();
                    *bound = actual.max(*bound);
                    (!matches!(size, Size::Fixed(most) if actual > *most)).then_some(())
                })
            }
            (Pattern::Array(wanted), Type::Array(element)) => self.fit(wanted, element),
            (Pattern::Map(wanted_key, wanted_value), Type::Map(key, value)) => {
                self.fit(wanted_key, key).and_then(|()| self.fit(wanted_value, value))
            }
            (Pattern::Row(wanted), Type::Row(fields)) if wanted.len() == fields.len() => {
                wanted.iter().zip(fields).try_for_each(|(wanted, field)| self.fit(wanted, &field.ty))
            }
            _ => None,
        }
    }

    /// The type that a pattern stands for. For a lambda, that is the type it returns.
    pub fn apply(&self, pattern: &Pattern) -> Type {
        match pattern {
            Pattern::Exact(ty) => ty.clone(),
            Pattern::Any => Type::Unknown,
            Pattern::Variable('I') => self.types.get(&'I').cloned().unwrap_or(Type::TinyInt),
            Pattern::Variable(letter) => self.types.get(letter).cloned().unwrap_or(Type::Unknown),
            Pattern::Sized(smallest, sizes) => {
                let size = |at: usize| match sizes[at] {
                    Size::Fixed(size) => size,
                    size => self.sizes.get(&size).copied().unwrap_or_else(|| default_sizes(smallest)[at]),
                };
                let digits = |at| u8::try_from(size(at)).unwrap_or(u8::MAX);
                match smallest {
                    Type::Varchar(_) => Type::Varchar(Some(size(0)).filter(|length| *length != UNBOUNDED)),
                    Type::Char(_) => Type::Char(size(0)),
                    Type::Decimal(..) => Type::Decimal(digits(0), digits(1)),
                    Type::Time(_) => Type::Time(digits(0)),
                    Type::TimeTz(_) => Type::TimeTz(digits(0)),
                    Type::Timestamp(_) => Type::Timestamp(digits(0)),
                    _ => Type::TimestampTz(digits(0)),
                }
            }
            Pattern::Array(element) => Type::array(self.apply(element)),
            Pattern::Map(key, value) => Type::map(self.apply(key), self.apply(value)),
            Pattern::Row(fields) => Type::tuple(fields.iter().map(|field| self.apply(field))),
            Pattern::Lambda(_, result) => self.apply(result),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_row_of_the_table_parses() {
        for function in super::super::FAMILIES.iter().flat_map(|(_, functions, _)| *functions) {
            assert!(super::Signature::parse(function.signature).is_some(), "{function:?}");
        }
    }
}
