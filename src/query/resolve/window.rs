//! OVER, and the WINDOW clause that names its parts.

use datafusion::logical_expr::WindowFrameUnits;
use sqlparser::ast::{self, NamedWindowExpr, NullTreatment, WindowFrameBound, WindowSpec, WindowType};

use super::call::Written;
use super::pending::Work;
use super::{Resolver, not_athena};
use crate::error::{Error, Kind, Result};
use crate::query::relation::{FrameBound, WindowCall};
use crate::query::scalar::Scalar;
use crate::sql::query::name_of;

const SKIP_NULLS: [&str; 5] = ["lag", "lead", "first_value", "last_value", "nth_value"];

impl Resolver<'_> {
    pub(super) fn declare_windows(&mut self, definitions: &[ast::NamedWindowDefinition]) -> Result<()> {
        for ast::NamedWindowDefinition(name, window) in definitions {
            let NamedWindowExpr::WindowSpec(spec) = window else { return Err(not_athena("window without brackets")) };
            if self.named_window(name).is_ok() {
                return Err(Kind::DuplicateWindowName
                    .error(format!("WINDOW names `{}` twice", name.value))
                    .at(name.span));
            }
            let spec = self.completed(spec)?;
            self.block.windows.push((name_of(name)?, spec));
        }
        Ok(())
    }

    fn named_window(&self, ident: &ast::Ident) -> Result<WindowSpec> {
        let name = name_of(ident)?;
        let found = self.block.windows.iter().find(|(known, _)| *known == name).map(|(_, spec)| spec.clone());
        found.ok_or_else(|| Kind::InvalidWindowReference.error(format!("there is no window `{name}`")).at(ident.span))
    }

    /// A window with what it takes over from the one that it names.
    fn completed(&self, spec: &WindowSpec) -> Result<WindowSpec> {
        let Some(name) = &spec.window_name else { return Ok(spec.clone()) };
        let base = self.named_window(name)?;
        let reorders = !spec.order_by.is_empty() && !base.order_by.is_empty();
        if !spec.partition_by.is_empty() || reorders || base.window_frame.is_some() {
            let message = "a window can only add an order or a frame to the one that it names";
            return Err(Kind::InvalidWindowReference.error(message).at(name.span));
        }
        Ok(WindowSpec {
            order_by: [base.order_by, spec.order_by.clone()].concat(),
            window_frame: spec.window_frame.clone(),
            ..base
        })
    }

    pub(super) fn window_call(&mut self, written: &Written, window: &WindowType) -> Result<Scalar> {
        if written.has_aggregate_clauses() {
            return Err(Error::unsupported("DISTINCT, FILTER or ORDER BY inside a window function"));
        }
        let name = written.name.as_str();
        if written.source.null_treatment.is_some() && !SKIP_NULLS.contains(&name) {
            return Err(
                Kind::NullTreatmentNotAllowed.error(format!("`{name}` does not take IGNORE NULLS or RESPECT NULLS"))
            );
        }
        let spec = match window {
            WindowType::WindowSpec(spec) => self.completed(spec)?,
            WindowType::NamedWindow(name) => self.named_window(name)?,
        };
        if matches!(name, "lag" | "lead") && spec.order_by.is_empty() {
            return Err(Kind::MissingOrderBy.error(format!("`{name}` needs ORDER BY in its window")));
        }
        if matches!(name, "lag" | "lead") && spec.window_frame.is_some() {
            return Err(Kind::InvalidWindowFrame.error(format!("`{name}` does not take a frame")));
        }
        let (call, args) = self.bind(written)?;
        let (units, start, end) = match &spec.window_frame {
            Some(frame) => self.frame(frame)?,
            None => (WindowFrameUnits::Range, FrameBound::Unbounded, FrameBound::CurrentRow),
        };
        let call = WindowCall {
            call,
            args,
            ignore_nulls: written.source.null_treatment == Some(NullTreatment::IgnoreNulls),
            partition_by: self.scalars(&spec.partition_by)?,
            order_by: self.sort_keys(&spec.order_by)?,
            units,
            start,
            end,
        };
        call.scalars().into_iter().try_for_each(|value| self.refuse_windows(value, "a window"))?;
        let ty = call.call.result.clone();
        self.defer(Work::Window(call), ty, written.position)
    }

    fn frame(&mut self, frame: &ast::WindowFrame) -> Result<(WindowFrameUnits, FrameBound, FrameBound)> {
        use WindowFrameBound::{CurrentRow, Following, Preceding};
        let (start, end) = (&frame.start_bound, frame.end_bound.as_ref().unwrap_or(&CurrentRow));
        if let (Following(None), _)
        | (_, Preceding(None))
        | (CurrentRow | Following(_), Preceding(_))
        | (Following(_), CurrentRow) = (start, end)
        {
            return Err(Kind::InvalidWindowFrame.error(format!("a frame cannot run from {start} to {end}")));
        }
        let mut bound = |bound: &WindowFrameBound| {
            Ok::<_, Error>(match bound {
                CurrentRow => FrameBound::CurrentRow,
                Preceding(None) | Following(None) => FrameBound::Unbounded,
                Preceding(Some(offset)) => FrameBound::Preceding(self.scalar(offset)?),
                Following(Some(offset)) => FrameBound::Following(self.scalar(offset)?),
            })
        };
        let units = match frame.units {
            ast::WindowFrameUnits::Rows => WindowFrameUnits::Rows,
            ast::WindowFrameUnits::Range => WindowFrameUnits::Range,
            ast::WindowFrameUnits::Groups => WindowFrameUnits::Groups,
        };
        Ok((units, bound(start)?, bound(end)?))
    }
}
