//! The part of the walk that takes eliminations with pivoting, which have no model, and defers their updates.

use super::claims::ScriptFile;
use super::nest::Stages;
use super::scripted::export_for;
use super::walk::Walk;
use super::{Regions, Request, regions};
use crate::codegen;
use crate::deferral::{Deferral, Elimination, Product, Telling};
use crate::llvm::{Loop, SplitPairs};
use crate::markers;
use crate::options::Options;
use crate::report::{Account, Fate, Verdict};
use crate::schedule::script::steps::Defer;
use crate::schedule::script::{Heading, Line, Step, Version, body_text};

/// The instructions that the ledger adds for one row and one pivot: the checks of the search, the scaling and the update,
/// and the note of the factor.
const LEDGER_INSTRUCTIONS: f64 = 100.0;
/// A product that gains less leaves too little to pay for them at any usual width.
const LEAST_GAIN: f64 = 1.25;

impl ScriptFile {
    pub(super) fn defers(&self) -> bool {
        self.script.versions.iter().any(|version| version.settings().deferred.is_some())
    }

    fn deferred(&self) -> Result<Defer, String> {
        match &self.script.versions[..] {
            [Version { condition: None, lines, .. }] if let [Line { step: Step::Defer(step), .. }] = lines[..] => {
                Ok(step)
            }
            _ => Err(self.says("`defer` must be the only step of its script, and takes no `when`")),
        }
    }
}

impl Stages<'_> {
    /// Whether a script that defers is for these nests.
    pub(super) fn fits_deferral(&self, heading: &Heading, nests: &[Loop]) -> Result<(), String> {
        if let Some(reason) = markers::obstacle(self.analyses, nests) {
            return Err(format!("{} cannot take a script: {reason}", heading.nest()));
        }
        let found = if let &[nest] = nests { Elimination::of(self.analyses, nest) } else { Err("it takes one nest") };
        let elimination = found.map_err(|reason| format!("{} cannot take `defer`: {reason}", heading.nest()))?;
        match heading.fingerprint.is_none_or(|given| given == elimination.fingerprint()) {
            true => Ok(()),
            false => Err(format!("the script is stale: the elements of {} have another type", heading.nest())),
        }
    }

    /// The product as the search schedules it. Options that a script would not repeat have no say.
    fn product(&self, elimination: &Elimination, step: &Defer) -> (Product, Option<Account>) {
        let product = Product::new(self.analyses.function(), elimination, step);
        let (no_scalable, no_dispatch) = (self.options.no_scalable, self.options.no_dispatch || step.is_base);
        let options = &Options { parallel: step.is_parallel, no_scalable, no_dispatch, ..Options::default() };
        let account = self.analyses.on(product.function, |analyses| {
            let pairs = SplitPairs::new(product.function);
            let Regions { generated, findings, .. } =
                regions(analyses, &Request { options, imports: &[], scripts: &[], round: None, explains: false });
            codegen::install(product.function, generated, pairs, false);
            findings.verdicts.into_iter().next().filter(|whole| whole.verdict == Fate::Transformed)
        });
        (product, account.map(|verdict| verdict.account))
    }

    /// The elements of a row from which a product with this gain saves what the ledger costs.
    fn least_width(&self, elimination: &Elimination, gain: f64) -> i64 {
        let (family, bytes) = (&self.target.prices.family, elimination.element_bytes() as f64);
        // Each pivot loads and stores the rest of the matrix, which does not fit the first cache.
        let streamed = bytes * (1.0 + family.memory.written_factor) / family.memory.bytes_per_cycle[0];
        let cycles = streamed.max(bytes / self.target.preferred_vector_bytes as f64);
        let width = LEDGER_INSTRUCTIONS / family.units.integer.instructions / (cycles * (1.0 - 1.0 / gain));
        (width.ceil() as i64).max(Defer::USUAL_WIDTH)
    }
}

impl Walk<'_> {
    /// Takes a nest that is an elimination with pivoting, if that pays.
    pub(super) fn defers(&mut self, nests: &[Loop]) -> bool {
        let (Stages { analyses, options, target, .. }, &[nest]) = (&self.stages, nests) else { return false };
        // A JSCoP file and the audit both speak of a model.
        let is_free = !self.has_file(nest) && options.export_jscop.is_none() && !options.check_model;
        if !is_free || !target.has_pool || target.optimizes_size || markers::obstacle(analyses, nests).is_some() {
            return false;
        }
        let is_forced = options.force || markers::is_forced(nest);
        let Some(elimination) = Elimination::of(analyses, nest).ok().filter(|it| it.has_row_pivoting(analyses)) else {
            return false;
        };
        let mut step = Defer {
            pivots: options.tile_size.map_or(Defer::USUAL_PIVOTS, |size| i64::from(size).clamp(2, Defer::MOST_PIVOTS)),
            least_width: if is_forced { 1 } else { Defer::USUAL_WIDTH },
            is_parallel: options.parallel && target.has_threads,
            is_base: options.no_dispatch,
        };
        let is_cold = !is_forced && analyses.function().has_attribute("cold");
        if is_cold || !elimination.may_have_pivots(analyses, step.least_pivots()) {
            return false;
        }
        let (product, account) = self.stages.product(&elimination, &step);
        if !is_forced {
            let Some(gain) = account.as_ref().and_then(|it| it.estimated_gain).filter(|&gain| gain >= LEAST_GAIN)
            else {
                product.discard(analyses.function());
                return false;
            };
            step.least_width = self.stages.least_width(&elimination, gain);
        }
        self.defer(nest, &elimination, (&step, product), account, None).is_ok()
    }

    /// Follows a script that `fits_deferral`.
    pub(super) fn follow_deferral(&mut self, nest: Loop, file: &ScriptFile) {
        let outcome = file.deferred().and_then(|step| {
            let elimination = Elimination::of(self.stages.analyses, nest).map_err(|reason| file.says(reason))?;
            if !self.stages.target.has_pool {
                return Err(file.says("`defer` needs scratch, and this build has no pool"));
            }
            if self.stages.options.check_model {
                self.siblings(self.stages.analyses.inner_loops(Some(nest)));
                return Ok(());
            }
            let (product, account) = self.stages.product(&elimination, &step);
            self.defer(nest, &elimination, (&step, product), account, Some(file)).map_err(|cause| file.says(&cause))
        });
        if let Err(cause) = outcome {
            let refusal = self.refuse_file(cause);
            self.report(&[nest], None, None, Err(&refusal));
        }
    }

    fn defer(
        &mut self,
        nest: Loop,
        elimination: &Elimination,
        (step, product): (&Defer, Product),
        of_product: Option<Account>,
        file: Option<&ScriptFile>,
    ) -> Result<(), String> {
        let Stages { analyses, options, target, .. } = self.stages;
        let telling = Telling { counts_runs: options.count_runs, is_profiled: self.stages.checks.is_some() };
        self.regions.deferrals.push(Deferral::new(analyses, target, elimination, (step, product), telling)?);

        let heading = Heading { fingerprint: Some(elimination.fingerprint()), ..self.heading(&[nest]) };
        let body = body_text(&[Version { lines: vec![Line::new(*step)], ..Version::default() }]);
        if self.exports_scripts {
            let mut export = export_for(&heading);
            export.text = format!("{heading}\n\n{body}");
            self.regions.findings.scripts.push(export);
        }
        let origin = file.map(|file| format!("  # from {}", file.path.display())).unwrap_or_default();
        let script = self.explains.then(|| format!("nest {}{origin}\n{body}", heading.nest()));
        let own = verdict(step, script, of_product.unwrap_or_default());
        let verdicts = self.stages.placed(&[nest], own, Vec::new(), &mut self.regions.remarks);
        self.add_probe(&[nest], &verdicts[0], None, None, None);
        self.regions.findings.verdicts.extend(verdicts);
        // Only small matrices are left to the original loops, so those inside are not searched for their own sake.
        if self.has_file(nest) {
            self.siblings(analyses.inner_loops(Some(nest)));
        }
        Ok(())
    }
}

fn verdict(step: &Defer, script: Option<String>, product: Account) -> Verdict {
    let sides: Vec<_> = product.register_tile.iter().map(|side| side.iterations.to_string()).collect();
    let tile = if sides.is_empty() { String::new() } else { format!(", in register tiles of {}", sides.join(" by ")) };
    let done = format!("deferred the row updates of each {} pivots to one product{tile}", step.pivots);
    let guard = vec![
        format!("there are at least {} pivots", step.least_pivots()),
        format!("the rows do not overlap, and {} elements of each can wait", step.least_width),
    ];
    let Account { vector_width, scalable, .. } = product;
    Verdict {
        verdict: Fate::Transformed,
        summary: format!("transformed: {done}"),
        account: Account { script, steps: vec![done], vector_width, scalable, guard, ..Account::default() },
        notes: vec!["the original loops take the last pivots, and all from the first at which a check fails".into()],
        ..Verdict::default()
    }
}
