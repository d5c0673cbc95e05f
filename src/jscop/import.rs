//! Applies a file to a model: its context, its accesses and its schedule, each after it has been checked.

use super::arrays::{Arrays, Change};
use super::proof::{self, Doubt};
use super::reader::{Fault, Reader, check_coefficients, counted, refuse};
use super::view::View;
use super::{Bounds, File};
use crate::isl::{Piece, Relation, Solver};
use crate::llvm::Analyses;
use crate::math::{Affine, Constraint, Polyhedron, Var};
use crate::options::Options;
use crate::schedule::imported::{follow_times, violation};
use crate::schedule::{Schedule, Setback};
use crate::scop::{Access, Assumption, Hazard, NodeId, PARAM_LIMIT, Scop, Stage, Statement, StmtId};
use crate::target::Target;

/// Up to this many parameters are tried in every order, since Polly's own follows from how it walks the IR.
const MOST_REORDERED_PARAMS: usize = 5;
const MOST_PARTS: usize = 512;

/// The instances of a statement that have one formula for their time and for each access.
#[derive(Clone)]
struct Part {
    origin: StmtId,
    when: Polyhedron,
    time: Vec<Affine>,
    places: Vec<(NodeId, Access)>,
}

/// The file's schedule, whose model has a statement for each part.
pub fn import(
    (file, bounds): (&File, Bounds),
    scop: &Scop,
    analyses: &Analyses,
    target: &Target,
    options: &Options,
    solver: &Solver,
) -> Result<Schedule, String> {
    let view = View::new(scop, bounds, &analyses.handles);
    let mut reader =
        Reader { view: &view, document: &file.document, solver, params: Vec::new(), known: scop.context.clone() };
    let mut apply = || {
        let mut narrowed = scop.clone();
        reader.match_region(&mut narrowed)?;
        reader.apply(narrowed, analyses, target, options)
    };
    apply().map_err(|Fault(cause)| cause)
}

/// Whether the file has the model's parameters, statements and domains.
pub fn corresponds((file, bounds): (&File, Bounds), scop: &Scop, analyses: &Analyses, solver: &Solver) -> bool {
    let view = View::new(scop, bounds, &analyses.handles);
    let mut reader =
        Reader { view: &view, document: &file.document, solver, params: Vec::new(), known: scop.context.clone() };
    reader.match_region(&mut scop.clone()).is_ok()
}

/// Every order of the items, the given one first.
fn permutations<T: Clone>(items: &[T]) -> Vec<Vec<T>> {
    if items.len() <= 1 || items.len() > MOST_REORDERED_PARAMS {
        return vec![items.to_vec()];
    }
    let starting_with = |at: usize| {
        let rest = permutations(&[&items[..at], &items[at + 1..]].concat());
        rest.into_iter().map(move |rest| [vec![items[at].clone()], rest].concat())
    };
    (0..items.len()).flat_map(starting_with).collect()
}

impl Reader<'_> {
    /// Matches parameters and statements, and narrows the context to the file's.
    fn match_region(&mut self, scop: &mut Scop) -> Result<(), Fault> {
        let context = self.parse("context", &self.document.context, true)?;
        if context.input.length != 0 || context.input.name.is_some() {
            return refuse("context", "it must be a set of parameters alone, such as `[p_0] -> { : p_0 > 0 }`");
        }
        let domains = self.domains()?;
        let own = &self.view.params;
        if context.params.len() != own.len() {
            let names: Vec<_> = own.iter().map(|&param| scop[param].name.as_str()).collect();
            let (found, names) = (counted(context.params.len(), "parameter"), names.join(", "));
            return refuse("context", format!("it has {found}, but the region has {} [{names}]", own.len()));
        }
        let mut first_fault = None;
        for order in permutations(own) {
            self.params = context.params.iter().cloned().zip(order).collect();
            match domains.iter().try_for_each(|(statement, domain)| self.match_domain(*statement, domain)) {
                Ok(()) => return self.narrow(&context, scop),
                Err(fault) => first_fault = first_fault.or(Some(fault)),
            }
        }
        Err(first_fault.expect("there is at least one order"))
    }

    /// The domains that the file gives, once its statements are known to be as many and as deep as the model's.
    fn domains(&self) -> Result<Vec<(StmtId, Relation)>, Fault> {
        let (found, own) = (self.document.statements.len(), self.view.scop.statements.len());
        let mut domains = Vec::new();
        let mut read = |statement: StmtId| {
            let key = format!("statements[{}].domain", statement.0);
            if let Some(text) = &self.entry(statement).domain {
                let domain = self.parse(&key, text, true)?;
                self.check_input(&key, &domain.input, statement)?;
                domains.push((statement, domain));
            }
            if found == own { Ok(()) } else { self.accesses(statement).map(drop) }
        };
        let outcome = (0..found.min(own)).map(StmtId).try_for_each(&mut read);
        if found == own {
            return outcome.map(|()| domains);
        }
        let first = match outcome {
            Err(Fault(cause)) => cause,
            Ok(()) if found < own => format!("none corresponds to {}", self.source(StmtId(found))),
            Ok(()) => format!("{} corresponds to nothing", self.label(StmtId(own))),
        };
        refuse(
            "statements",
            format!("the file has {}, but the region has {own}\n  {first}", counted(found, "statement")),
        )
    }

    fn match_domain(&self, statement: StmtId, domain: &Relation) -> Result<(), Fault> {
        let (key, own) = (format!("statements[{}].domain", statement.0), &self.view.scop[statement].domain);
        let pieces = self.translate(&key, domain, Some(statement))?.unwrap_or_default();
        let known = self.known.intersect(&self.ranges());
        let mut difference = self.outside(&own.intersect(&known), &pieces)?.map(|missed| ("lacks", missed));
        for piece in &pieces {
            if difference.is_none() {
                let model = [Piece { when: own.clone(), values: Vec::new() }];
                difference = self.outside(&piece.when.intersect(&known), &model)?.map(|extra| ("adds", extra));
            }
        }
        let Some((verb, set)) = difference else { return Ok(()) };
        let (source, example) = (self.source(statement), self.example(statement, set)?);
        refuse(&key, format!("it does not correspond to the instances of {source}: it {verb} {example}"))
    }

    /// What holds of the parameters by their types and by the guard's own limit.
    fn ranges(&self) -> Polyhedron {
        let range = |&param| {
            let ((least, most), var) = (self.view.range(param), Var::Param(param));
            [Constraint::at_most(least.max(-PARAM_LIMIT), var), Constraint::at_most(var, most.min(PARAM_LIMIT))]
        };
        self.view.params.iter().flat_map(range).collect()
    }

    /// The guard checks a model's context, so that takes what all pieces share, and assumptions rule out the rest.
    fn narrow(&mut self, context: &Relation, scop: &mut Scop) -> Result<(), Fault> {
        let (given, mut pieces) = (self.known.intersect(&self.ranges()), Vec::new());
        for piece in self.translate("context", context, None)?.unwrap_or_default() {
            if !self.solver.is_empty(&piece.when.intersect(&given))? {
                pieces.push(Piece { when: self.solver.gist(&piece.when, &given)?, ..piece });
            }
        }
        if pieces.is_empty() {
            return refuse("context", "it rules out all parameters for which the new code could run");
        }
        let constraints: Vec<_> = pieces.iter().flat_map(|piece| piece.when.constraints()).collect();
        check_coefficients("context", constraints.iter().map(|constraint| constraint.expression()))?;
        for constraint in constraints {
            let mut is_shared = true;
            for piece in &pieces {
                is_shared = is_shared && self.solver.implies(&piece.when.intersect(&given), constraint)?;
            }
            self.known.extend(is_shared.then(|| constraint.clone()));
        }
        let never = |set| Stage::Assume(Assumption::Never { set, what: Hazard::OtherPath });
        scop.stages.extend(self.without(&self.known, &pieces)?.into_iter().map(never));
        scop.context = self.known.clone();
        Ok(())
    }

    fn parts(&self, changes: &[Change]) -> Result<Vec<Part>, Fault> {
        let (mut all, mut length) = (Vec::new(), None);
        for origin in self.view.scop.statement_ids() {
            let key = format!("statements[{}].schedule", origin.0);
            let relation = self.parse(&key, &self.entry(origin).schedule, false)?;
            self.check_input(&key, &relation.input, origin)?;
            let (found, first) = (relation.output.length, *length.get_or_insert(relation.output.length));
            if found != first {
                return refuse(
                    &key,
                    format!("it has {}, but the first statement's has {first}", counted(found, "dimension")),
                );
            }
            let Some(pieces) = self.translate(&key, &relation, Some(origin))? else {
                return refuse(&key, "it gives an instance more than one time, as an undeclared variable would");
            };
            let pieces = self.covering(&key, pieces, origin)?;
            check_coefficients(&key, pieces.iter().flat_map(|piece| &piece.values))?;
            let part = |piece: Piece| Part { origin, when: piece.when, time: piece.values, places: Vec::new() };
            let mut parts: Vec<_> = pieces.into_iter().map(part).collect();
            let instances = self.view.scop[origin].domain.intersect(&self.known);
            for change in changes.iter().filter(|change| change.statement == origin) {
                for whole in std::mem::take(&mut parts) {
                    for (when, access) in &change.places {
                        let mut part = Part { when: whole.when.intersect(when), ..whole.clone() };
                        part.places.push((change.node, access.clone()));
                        parts.extend((!self.solver.is_empty(&instances.intersect(&part.when))?).then_some(part));
                    }
                }
            }
            all.extend(parts);
            if all.len() > MOST_PARTS {
                return refuse(&key, format!("the statements are past the limit of {MOST_PARTS} pieces in all"));
            }
        }
        Ok(all)
    }

    fn apply(
        &self,
        mut scop: Scop,
        analyses: &Analyses,
        target: &Target,
        options: &Options,
    ) -> Result<Schedule, Fault> {
        let mut listed = Vec::new();
        for statement in scop.statement_ids() {
            listed.extend(self.accesses(statement)?);
        }
        let (mut arrays, mut changes) = (Arrays::new(self, &listed)?, Vec::new());
        for access in &listed {
            changes.extend(arrays.change(access, &mut scop)?);
        }
        let parts = self.parts(&changes)?;
        let (origins, times): (Vec<_>, Vec<_>) = parts.iter().map(|part| (part.origin, part.time.clone())).unzip();

        let version = |place: &dyn Fn(&Part, NodeId, &Access) -> Access| {
            let statement = |part: &Part| {
                let mut own =
                    Statement { domain: scop[part.origin].domain.intersect(&part.when), ..scop[part.origin].clone() };
                for (at, node) in own.body.nodes.iter_mut().enumerate() {
                    node.access_mut().into_iter().for_each(|access| *access = place(part, NodeId(at), access));
                }
                own
            };
            Scop { statements: parts.iter().map(statement).collect(), ..scop.clone() }
        };
        let original = version(&|_, _, access| access.clone());
        let is_changed = |array| arrays.stand_ins.iter().any(|(own, _)| *own == array);
        if let Some(broken) = violation(&original, &times, &|array| !is_changed(array), self.solver)? {
            return Err(self.broken(&broken, &origins));
        }

        let mut new = version(&|part, node, access| {
            part.places
                .iter()
                .find(|(own, _)| *own == node)
                .map_or_else(|| arrays.moved(access), |(_, place)| place.clone())
        });
        let mut redirected: Vec<_> = arrays.stand_ins.iter().map(|&(_, stand_in)| stand_in).collect();
        redirected.extend(changes.iter().flat_map(|change| &change.places).map(|(_, access)| access.array));
        redirected.sort();
        redirected.dedup();
        if let Some(change) = changes.first() {
            let old = version(&|_, _, access| arrays.moved(access));
            if let Some(doubt) = proof::doubt(analyses, (&old, &new), &times, &redirected, self.solver)? {
                // The order has to make sense for the old accesses or for the new ones.
                if let Some(broken) = violation(&original, &times, &is_changed, self.solver)?
                    && violation(&new, &times, &|array| redirected.contains(&array), self.solver)?.is_some()
                {
                    return Err(self.broken(&broken, &origins));
                }
                if !options.unchecked_accesses {
                    return self.refuse_change(change, &doubt, &original, &origins);
                }
                new.stages.extend(proof::separations(&new, &redirected));
            }
        }

        let mut schedule =
            follow_times(&new, &times, &redirected, target, options, self.solver).map_err(|setback| match setback {
                Setback::Solver(failure) => failure.into(),
                other => Fault(format!("the schedule cannot be turned into loops: {other}")),
            })?;
        // The guard goes by the statements: the model's own for what it assumed, and the changed ones for their places.
        let is_redirected =
            |own: &&Statement| own.body.accesses().any(|(_, access)| redirected.contains(&access.array));
        let program = &mut schedule.program;
        program.scop.statements =
            scop.statements.iter().chain(new.statements.iter().filter(is_redirected)).cloned().collect();
        program.items.iter_mut().flat_map(|item| item.runs_mut()).for_each(|run| run.origin = origins[run.origin.0]);
        Ok(schedule)
    }

    fn refuse_change<T>(&self, change: &Change, doubt: &Doubt, scop: &Scop, origins: &[StmtId]) -> Result<T, Fault> {
        let cause = match *doubt {
            Doubt::Contents(array) => format!("{} may end up with other contents", scop[array].name),
            Doubt::Read(statement, node) => {
                let array = scop[statement].body[node].access().map(|access| &*scop[access.array].name);
                format!(
                    "{} may get another value than it read from {}",
                    self.source(origins[statement.0]),
                    array.unwrap_or_default()
                )
            }
        };
        refuse(
            &change.key,
            format!(
                "the changed accesses cannot be shown to keep the results\n  {cause}\n  --unchecked-accesses takes them as written"
            ),
        )
    }
}
