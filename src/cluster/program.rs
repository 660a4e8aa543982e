//! One piece of a plan as bytes. DataFusion encodes its own operators, and asks us about functions and leaves.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use ballista_scheduler::state::{decode_protobuf, encode_protobuf};
use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result as PlanResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::unnest::UnnestExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties};
use datafusion_proto::physical_plan::from_proto::parse_physical_expr;
use datafusion_proto::physical_plan::to_proto::serialize_physical_expr;
use datafusion_proto::physical_plan::{AsExecutionPlan, PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use datafusion_proto::protobuf::{PhysicalExprNode, PhysicalPlanNode};
use serde::{Deserialize, Serialize};

use super::{Operators, decode, encode};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::query::ship::{self as query, Aggregation, Constants, ScalarCall, Windowing};
use crate::rows;
use crate::scan::ship::{Opened, Reading, Share, Supply};
use crate::storage::ship::Rules;
use crate::write::ship::{Client, WriteExec, Writing};

/// What a task needs of its statement's context.
#[derive(Serialize, Deserialize)]
pub(super) struct Setting {
    pub rules: Rules,
    pub constants: Constants,
    pub strict: bool,
}

/// The operators that DataFusion does not know.
#[derive(Serialize, Deserialize)]
enum Node {
    /// The rows of another piece, by their place among this one's inputs.
    Input(usize),
    Scan {
        number: usize,
        reading: Reading,
        columns: Vec<u8>,
        filters: Vec<Vec<u8>>,
    },
    Opaque,
    Write(Writing),
}

/// Fails on a plan that a worker could not decode.
pub(super) fn program(plan: Operators) -> Result<Vec<u8>> {
    let encoded = PhysicalPlanNode::try_from_physical_plan(plan, &Codec(None));
    let mut bytes = Vec::new();
    encoded.map_err(|_| Error::unsupported("sending one of its steps to a worker"))?.try_encode(&mut bytes)?;
    PhysicalPlanNode::try_decode(&bytes).map_err(too_deep)?;
    Ok(bytes)
}

/// Protobuf reads no more than a hundred messages within each other.
fn too_deep<E>(_: E) -> Error {
    Error::unsupported("sending so deep a plan to a worker")
}

/// Stands in a plan for what only a task will have.
#[derive(Debug)]
pub(super) struct Leaf {
    /// The number of the scan, if it is one.
    pub scan: Option<usize>,
    node: Vec<u8>,
    properties: Arc<PlanProperties>,
}

impl Leaf {
    pub fn input(place: usize, like: &Operators) -> Result<Operators> {
        Ok(Arc::new(Self { scan: None, node: encode(&Node::Input(place))?, properties: like.properties().clone() }))
    }

    pub fn scan(number: usize, supply: &Supply, shares: usize, like: &Operators) -> Result<Operators> {
        let (reading, filters) = supply.reading();
        let filter = |filter: &Arc<dyn PhysicalExpr>| {
            let bytes = encode_protobuf(&serialize_physical_expr(filter, &Codec(None)).ok()?).ok()?;
            decode_protobuf::<PhysicalExprNode>(&bytes).is_ok().then_some(bytes)
        };
        // The plan above tests every filter again, but a later one may fail without the guard of an earlier.
        let filters = filters.iter().map_while(filter).collect();
        let columns = rows::to_bytes(&RecordBatch::new_empty(like.schema()))?;
        let properties = PlanProperties::clone(like.properties());
        Ok(Arc::new(Self {
            scan: Some(number),
            node: encode(&Node::Scan { number, reading, columns, filters })?,
            properties: Arc::new(properties.with_partitioning(Partitioning::UnknownPartitioning(shares))),
        }))
    }
}

impl DisplayAs for Leaf {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl ExecutionPlan for Leaf {
    fn name(&self) -> &str {
        "Leaf"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Operators> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Operators>) -> PlanResult<Operators> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> PlanResult<TreeNodeRecursion>,
    ) -> PlanResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> PlanResult<SendableRecordBatchStream> {
        Err(Error::internal("a part of the plan was not sent to a worker").into())
    }
}

/// What one task puts in the place of the leaves.
pub(super) struct Bindings {
    pub constants: Constants,
    pub context: Context,
    pub inputs: Vec<Operators>,
    /// By the number of the scan.
    pub shares: Mutex<HashMap<usize, Share>>,
    pub client: Arc<dyn Client>,
    pub opened: Mutex<Vec<(usize, Opened)>>,
}

impl Bindings {
    /// The operators of a program, ready to run, and its scans.
    pub fn load(self, program: &[u8], task: &TaskContext) -> Result<(Operators, Vec<(usize, Opened)>)> {
        let codec = Codec(Some(self));
        let plan = PhysicalPlanNode::try_decode(program)?.try_into_physical_plan(task, &codec)?;
        let plan = query::finish(plan.transform_up(|node| Ok(interruptible(node)))?.data)?;
        Ok((plan, codec.bindings()?.opened.lock().unwrap_or_else(PoisonError::into_inner).clone()))
    }
}

/// A task can be cancelled only when it yields, and a join or an UNNEST may make rows for hours without reading any.
fn interruptible(node: Operators) -> Transformed<Operators> {
    if node.children().len() > 1 || node.is::<UnnestExec>() {
        return Transformed::yes(Arc::new(CooperativeExec::new(node)));
    }
    Transformed::no(node)
}

/// Decodes only with bindings.
struct Codec(Option<Bindings>);

impl Codec {
    fn bindings(&self) -> Result<&Bindings> {
        self.0.as_ref().ok_or_else(|| Error::internal("a plan was decoded outside a task"))
    }

    fn operator(&self, node: Node, input: Option<&Operators>, task: &TaskContext) -> Result<Operators> {
        let Bindings { context, inputs, shares, client, opened, .. } = self.bindings()?;
        let missing = || Error::internal("a task lacks an input");
        Ok(match node {
            Node::Input(place) => inputs.get(place).ok_or_else(missing)?.clone(),
            Node::Opaque => query::opaque(input.ok_or_else(missing)?.clone()),
            Node::Write(writing) => {
                WriteExec::over(input.ok_or_else(missing)?.clone(), writing, client.clone(), context.clone())
            }
            Node::Scan { number, reading, columns, filters } => {
                let schema = rows::from_bytes(&columns)?.schema();
                let filter = |bytes: &Vec<u8>| {
                    Ok(parse_physical_expr(&decode_protobuf(bytes).map_err(too_deep)?, task, &schema, self)?)
                };
                let filters = filters.iter().map(filter).collect::<Result<_>>()?;
                let share = shares.lock().unwrap_or_else(PoisonError::into_inner).remove(&number);
                let (scan, run) = reading.open(schema, filters, share.ok_or_else(missing)?, context)?;
                opened.lock().unwrap_or_else(PoisonError::into_inner).push((number, run));
                scan
            }
        })
    }
}

impl fmt::Debug for Codec {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Codec")
    }
}

fn append(value: &impl Serialize, out: &mut Vec<u8>) -> PlanResult<()> {
    out.extend(encode(value)?);
    Ok(())
}

impl PhysicalExtensionCodec for Codec {
    fn try_encode(
        &self,
        plan: Operators,
        out: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> PlanResult<()> {
        if let Some(leaf) = plan.downcast_ref::<Leaf>() {
            out.extend(&leaf.node);
            return Ok(());
        }
        match plan.downcast_ref::<WriteExec>() {
            Some(write) => append(&Node::Write(write.writing.clone()), out),
            None if query::is_opaque(plan.as_ref()) => append(&Node::Opaque, out),
            None => Err(Error::unsupported(plan.name()).into()),
        }
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Operators],
        task: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> PlanResult<Operators> {
        Ok(self.operator(decode(bytes)?, inputs.first(), task)?)
    }

    fn try_encode_udf(&self, function: &ScalarUDF, out: &mut Vec<u8>) -> PlanResult<()> {
        append(&ScalarCall::of(function)?, out)
    }

    fn try_decode_udf(&self, _: &str, bytes: &[u8]) -> PlanResult<Arc<ScalarUDF>> {
        Ok(self.bindings()?.constants.scalar(decode(bytes)?)?)
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, out: &mut Vec<u8>) -> PlanResult<()> {
        append(&Aggregation::of(function)?, out)
    }

    fn try_decode_udaf(&self, _: &str, bytes: &[u8]) -> PlanResult<Arc<AggregateUDF>> {
        Ok(self.bindings()?.constants.aggregate(decode(bytes)?)?)
    }

    fn try_encode_udwf(&self, function: &WindowUDF, out: &mut Vec<u8>) -> PlanResult<()> {
        append(&Windowing::of(function)?, out)
    }

    fn try_decode_udwf(&self, _: &str, bytes: &[u8]) -> PlanResult<Arc<WindowUDF>> {
        Ok(self.bindings()?.constants.window(decode(bytes)?)?)
    }
}
