//! One run of a crawler, from choosing what to list to the commit.

use std::sync::Arc;

use globset::GlobSet;
use itertools::Itertools;

use super::datasets::{self, Known};
use super::events::Inbox;
use super::history::Running;
use super::memory::{self, Memory, State};
use super::options::{Options, Recrawl};
use super::plan::Plan;
use super::survey::{self, Reach, is_hidden_folder};
use super::{claim, exclusions, partitions, tables};
use crate::catalog::{Change, Crawler, Table};
use crate::context::Context;
use crate::error::{Error, Kind, Result};
use crate::report::Notice;
use crate::rows::Rows;
use crate::storage::{Location, is_hidden};

/// The options that decide what a file is taken for.
const READING_OPTIONS: &[&str] = &["sample_size", "encoding"];

/// What stays the same throughout a run.
pub(super) struct Job<'a> {
    pub crawler: &'a Crawler,
    pub options: Options,
    pub context: &'a Context,
    /// None is inside another.
    pub targets: Vec<Location>,
    /// The tables of a crawler ON TABLE.
    pub declared: Vec<Arc<Table>>,
    pub excluded: GlobSet,
    dry_run: bool,
}

/// A dry run gives the statements that would have the crawl's effect.
pub(super) async fn crawl(crawler: &Crawler, dry_run: bool, context: &Context) -> Result<Option<Rows>> {
    if dry_run {
        let mut plan = Job::new(crawler, true, context).await?.plan(None).await?;
        plan.explain(&format!("in all: {}", plan.summary()));
        let lines = plan.script.into_iter().flatten().map(|line| [line]).collect_vec();
        return Rows::from_text(["ddl"], &lines).map(Some);
    }
    let _lease = claim(crawler, &*context.catalog).await?;
    run_claimed(crawler, context, || ()).await.map(|()| None)
}

/// Runs a crawler that the caller has [claimed](claim). `begun` is called once the history shows the run.
pub(crate) async fn run_claimed(crawler: &Crawler, context: &Context, begun: impl FnOnce()) -> Result<()> {
    let (mut running, mut inbox) = (Running::begin(crawler, context).await?, None);
    begun();
    let outcome = async {
        let job = Job::new(crawler, false, context).await?;
        if let Some(queue) = job.options.event_queue.as_ref().filter(|_| job.options.recrawl == Recrawl::Events) {
            inbox = Some(Inbox::receive(queue, job.options.dead_letter_queue.as_ref(), context).await?);
        }
        let mut plan = job.plan(inbox.as_ref()).await?;
        running.complete(&mut plan).await.map(|()| plan)
    };
    match outcome.await {
        Ok(plan) => {
            let quiet = plan.is_idle().then(|| Notice::new("the crawl changed nothing"));
            plan.notices.into_iter().chain(quiet).for_each(|notice| context.report.notice(notice));
            if let Some(inbox) = inbox {
                inbox.settle(&context.report).await;
            }
            Ok(())
        }
        Err(error) => {
            running.fail(&error).await;
            if let Some(inbox) = inbox {
                inbox.give_back().await;
            }
            Err(error)
        }
    }
}

impl<'a> Job<'a> {
    async fn new(crawler: &'a Crawler, dry_run: bool, context: &'a Context) -> Result<Self> {
        let (options, mut declared) = (Options::of(crawler)?, Vec::new());
        for name in &crawler.tables {
            declared.push(partitions::declared(name, context).await?);
        }
        let folders = crawler.folders.iter().chain(declared.iter().map(|table| &table.location));
        let all: Vec<_> = folders.unique().map(|folder| Location::parse(folder)).try_collect()?;
        let is_inside = |inner: &Location| all.iter().any(|outer| inner != outer && inner.relative_to(outer).is_some());
        let targets = all.iter().filter(|folder| !is_inside(folder)).cloned().collect_vec();
        let globs = targets.iter().flat_map(|target| exclusions::below(target, &options.exclusions)).collect_vec();
        Ok(Self { crawler, options, context, targets, declared, excluded: exclusions::compile(&globs)?, dry_run })
    }

    /// The crawler's exclusions, as they bear on a table at `root`.
    pub(super) fn exclusions_for(&self, root: &Location) -> Vec<String> {
        self.target_of(root).map(|target| exclusions::below(target, &self.options.exclusions)).unwrap_or_default()
    }

    fn target_of(&self, location: &Location) -> Option<&Location> {
        self.targets.iter().find(|target| location.relative_to(target).is_some())
    }

    /// Fails on a target with nothing in it, which more often means a wrong mount than that all the data is gone.
    pub(super) async fn require(&self, target: &Location) -> Result<()> {
        let storage = &self.context.storage;
        let has_entries = match storage.local_path(target)? {
            Some(path) if path.read_dir().is_ok_and(|mut entries| entries.next().is_none()) => false,
            _ => storage.exists(target).await?,
        };
        if has_entries {
            return Ok(());
        }
        Err(match (storage.file(target).await, target.parent()) {
            (Ok(_), Some(folder)) => {
                Error::unsupported("crawling a single file").hint(format!("crawl its folder, {folder}"))
            }
            _ => Kind::HiveFilesystemError.error(format!("{target} is missing or empty")).hint("nothing was changed"),
        })
    }

    async fn plan(&self, inbox: Option<&Inbox>) -> Result<Plan> {
        let scope = memory::scope(self.crawler);
        let fingerprint = |wanted: &dyn Fn(&str) -> bool| {
            let options = self.crawler.options.iter().filter(|(name, _)| wanted(name));
            memory::fingerprint(&format!(
                "{}|{}",
                self.targets.iter().join(","),
                options.map(|(name, value)| format!("{name}={value}")).join(",")
            ))
        };
        let now = State {
            listing: fingerprint(&|name| name != "schedule"),
            reading: fingerprint(&|name| READING_OPTIONS.contains(&name)),
            began: self.context.now.timestamp(),
            foreign: Vec::new(),
        };
        let last = State::load(scope, self.context).await?.filter(|last| last.reading == now.reading);
        let reach = match (&last, inbox) {
            (Some(_), _) if self.options.recrawl == Recrawl::NewFolders => Reach::NewFolders,
            (Some(last), Some(inbox)) if last.listing == now.listing && inbox.has_all_since(last.began, now.began) => {
                Reach::Named(self.folders_of(inbox.objects(), last))
            }
            _ => Reach::Everything,
        };
        if let Some(plan) = self.attempt(&reach, last.as_ref(), now.clone()).await? {
            return Ok(plan);
        }
        let whole = self.attempt(&Reach::Everything, last.as_ref(), now).await?;
        whole.ok_or_else(|| Error::internal("a crawl of everything left something out"))
    }

    /// The folders to list for these objects.
    fn folders_of<'b>(&self, objects: impl Iterator<Item = &'b Location>, last: &State) -> Vec<Location> {
        let foreign = last.foreign.iter().filter_map(|folder| Location::parse(folder).ok()).collect_vec();
        let matters = |object: &&Location| {
            let path = self.target_of(object).and_then(|target| object.relative_to(target)).unwrap_or_default();
            !path.is_empty()
                && !is_hidden(object.name())
                && !path.split('/').any(is_hidden_folder)
                && !self.excluded.is_match(object.as_str())
                && foreign.iter().all(|folder| object.relative_to(folder).is_none())
        };
        objects.filter(matters).filter_map(Location::parent).unique().collect()
    }

    /// Gives no plan if some folders are not enough to go by: where a new table begins shows only among all of them.
    async fn attempt(&self, reach: &Reach, last: Option<&State>, mut state: State) -> Result<Option<Plan>> {
        let (scope, mut plan) = (memory::scope(self.crawler), Plan::new(self.dry_run));
        let only = if let Reach::Named(folders) = reach { Some(&folders[..]) } else { None };
        let memory = Arc::new(match last {
            Some(_) => Memory::load(scope, only, self.context).await?,
            None => {
                plan.changes.push(Change::Forget { scope });
                Memory::default()
            }
        });
        let survey = survey::take(self, reach, &memory).await?;
        for (folder, format) in &survey.foreign {
            let notice =
                Notice::new(format!("{folder} was left out: it is in the {format} format, which owlet cannot read"));
            plan.say(notice.hint("its files alone would show deleted and outdated rows"));
        }
        for table in &self.declared {
            partitions::follow(self, reach, &survey, table, &mut plan).await?;
        }
        if self.declared.is_empty() {
            let known = self.known_tables().await?;
            let (datasets, notices) = datasets::sort(self, &survey, &known)?;
            if only.is_some() && datasets.iter().any(|dataset| dataset.known.is_none()) {
                return Ok(None);
            }
            notices.into_iter().for_each(|notice| plan.say(notice));
            tables::reconcile(self, reach, &survey, &datasets, &mut plan).await?;
        }
        state.foreign = match last.filter(|_| only.is_some()) {
            Some(last) => last.foreign.clone(),
            None => survey.foreign.iter().map(|(folder, _)| folder.to_string()).collect(),
        };
        plan.changes.push(memory.update(scope, &survey, &state)?);
        Ok(Some(plan))
    }

    /// The tables that this crawler made below its targets.
    async fn known_tables(&self) -> Result<Vec<Known>> {
        let claimed = self
            .context
            .catalog
            .claimed_tables(&memory::owner(self.crawler), &self.crawler.database)
            .await?
            .into_iter();
        let known = claimed.filter_map(|(table, note)| Some((table, serde_json::from_str(&note).ok()?)));
        let is_here =
            |(_, ledger): &Known| Location::parse(&ledger.root).is_ok_and(|root| self.target_of(&root).is_some());
        Ok(known.filter(is_here).collect())
    }
}
