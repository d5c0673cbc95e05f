//! Gives every iteration its own copy of a scratch array, so that whole lines can run side by side.
//!
//! Nothing is peeled. New statements copy in the elements that the nest only reads, and copy out what the last
//! iteration has written, so that the program's array ends up as it would have. Sweeps that take turns with one array,
//! or that rewrite a row of it in each time step, each get copies of their own.

use super::scratch::{is_sweep, reusing_loops, unfilled, uses};
use crate::isl::{Failure, Solver};
use crate::math::{Affine, Constraint, LoopId, Polyhedron, Var};
use crate::plain::Scalar;
use crate::schedule::dependence::{as_sink, collision};
use crate::schedule::guess::differences;
use crate::scop::{Access, ArrayId, Body, Cast, Node, NodeId, Op, Scop, Statement, StmtId, Storage};

/// What is assumed of the sizes must leave every loop room for this many iterations.
const ROOMY_LENGTH: i64 = 12;
const MOST_COPIES_IN: usize = 8;

/// Accesses of one statement, at some of its instances.
type Part = (StmtId, Vec<NodeId>, Polyhedron);

struct Expansion {
    array: ArrayId,
    ty: Scalar,
    private: Vec<LoopId>,
    /// For each dimension, whether the `private` loops move it, so that a copy needs no room along it.
    is_moved: Vec<bool>,
    copied_in: Vec<Part>,
    copied_out: Vec<Part>,
}

/// The model with copies of as many wanted arrays as can have them, and those arrays.
pub fn expanded(
    source: &Scop,
    is_wanted: &dyn Fn(ArrayId) -> bool,
    solver: &Solver,
) -> Result<Option<(Scop, Vec<ArrayId>)>, Failure> {
    let (mut found, mut context) = (Vec::new(), source.context.clone());
    for array in (0..source.arrays.len()).map(ArrayId).filter(|&array| is_wanted(array)) {
        let Some(ty) = element_type(source, array) else { continue };
        let (outer, mut assumed) = (reusing_loops(source, array), context.clone());
        let own = match Expansion::deepest(source, (array, ty), &outer, 1, &mut assumed, solver)? {
            Some(only) => vec![only],
            None => in_each_sweep(source, (array, ty), outer.len(), &mut assumed, solver)?,
        };
        if !own.is_empty() {
            context = assumed;
            found.extend(own);
        }
    }
    if found.is_empty() {
        return Ok(None);
    }
    let mut scop = Scop { context, ..source.clone() };
    let (mut first, mut last) = (Vec::new(), Vec::new());
    for own in &found {
        let copies = scop.add_variable(source[own.array].name.clone(), own.ty);
        for statement in scop.statements.iter_mut().filter(|statement| statement.loops.starts_with(&own.private)) {
            statement.body = own.redirected(source, &statement.body, copies);
        }
        first.extend(own.copied_in.iter().map(|part| (own, own.copy(source, &mut scop, part, copies))));
        last.extend(own.copied_out.iter().map(|part| (own, own.copy(source, &mut scop, part, copies))));
    }
    for (copies, is_first) in [(first, true), (last, false)] {
        for (own, statement) in copies {
            let inside = scop.inside(own.private[own.private.len() - 1]);
            scop.statements.insert(if is_first { inside.start } else { inside.end }, statement);
        }
    }
    found.dedup_by_key(|own| own.array);
    Ok(Some((scop, found.iter().map(|own| own.array).collect())))
}

/// Whether a loop that sweeps over other arrays stays on this one.
pub fn is_shared_scratch(scop: &Scop, array: ArrayId) -> bool {
    reusing_loops(scop, array).into_iter().any(|counter| is_sweep(scop, counter))
}

/// An expansion for each loop at a depth that uses the array, or else none.
fn in_each_sweep(
    scop: &Scop,
    (array, ty): (ArrayId, Scalar),
    depth: usize,
    context: &mut Polyhedron,
    solver: &Solver,
) -> Result<Vec<Expansion>, Failure> {
    let users: Vec<_> = uses(scop, array).map(|(user, _)| &scop[user].loops[..]).collect();
    let sweeps: Vec<_> = users.chunk_by(|a, b| a.get(depth) == b.get(depth)).collect();
    let is_read = uses(scop, array).any(|(_, node)| !node.is_store());
    if !is_read || !scop.is_written(array) || depth == 0 && sweeps.len() == 1 {
        return Ok(Vec::new());
    }
    let (mut all, mut later) = (Vec::new(), Vec::new());
    for sweep in sweeps.into_iter().rev() {
        let shared = (0..sweep[0].len()).take_while(|&at| sweep.iter().all(|loops| loops.get(at) == sweep[0].get(at)));
        let around = &sweep[0][..shared.count()];
        let Some(mut own) = Expansion::deepest(scop, (array, ty), around, depth + 1, context, solver)? else {
            return Ok(Vec::new());
        };
        // What a later sweep overwrites in the same time step need not be copied out.
        let mut written = Vec::new();
        for (writer, stores, instances) in &mut own.copied_out {
            let place = |store: &NodeId| place(&scop[*writer], *store, instances);
            written.extend(stores.iter().map(place));
            stores.retain(|store| !later.contains(&place(store)));
        }
        own.copied_out.retain(|(_, stores, _)| !stores.is_empty());
        later.extend(written);
        all.insert(0, own);
    }
    Ok(all)
}

/// The elements that some instances of an access touch, in terms that are equal for loops that are alike.
fn place(statement: &Statement, node: NodeId, instances: &Polyhedron) -> (Polyhedron, Vec<Affine>, Option<i64>) {
    let by_depth =
        |var: Var| statement.loops.iter().position(|&own| Var::Iter(own) == var).map(|at| Var::Local(at).into());
    let subscripts = statement.body[node].affines().iter().map(|subscript| subscript.map(&by_depth)).collect();
    (instances.map(&by_depth), subscripts, statement.body[node].access().map(|access| access.field))
}

/// For each dimension, whether the `private` loops move it; nothing unless one iteration stays in one place of those.
fn moved_dims(scop: &Scop, array: ArrayId, private: &[LoopId]) -> Option<Vec<bool>> {
    let inside = || uses(scop, array).filter(|&(user, _)| scop[user].loops.starts_with(private));
    let is_private = |var: Var| var.counter().is_some_and(|counter| private.contains(&counter));
    let of_dim = |(dim, first): (usize, &Affine)| {
        let is_moved = inside().any(|(_, node)| node.affines()[dim].any_var(&is_private));
        let is_fixed = !first.any_var(&|var| !var.is_param() && !is_private(var))
            && inside().all(|(_, node)| node.affines()[dim] == *first);
        (!is_moved || is_fixed).then_some(is_moved)
    };
    inside().next()?.1.affines().iter().enumerate().map(of_dim).collect()
}

/// The type of the array's values, if all its accesses cut it into the same pieces. Block operations may see them as
/// integers.
fn element_type(scop: &Scop, array: ArrayId) -> Option<Scalar> {
    let types = || uses(scop, array).map(|(_, node)| node.ty);
    let ty = types().find(|ty| ty.float_bits().is_some()).or(types().next())?;
    let is_number = |ty: Scalar| ty.int_bits().or(ty.float_bits()).is_some();
    let is_plain = |node: &Node| {
        (node.ty == ty || node.ty.bits() == ty.bits() && is_number(node.ty) && is_number(ty))
            && node.access().is_some_and(|access| access.data_offset.is_none() && access.field % ty.bytes() == 0)
    };
    let is_flat = matches!(scop[array].storage, Storage::Memory(_)) && scop[array].tables() == 0;
    (is_flat && ty.fits_vectors() && uses(scop, array).all(|(_, node)| is_plain(node))).then_some(ty)
}

/// The stores of the last iteration of the `private` loops that stay on the array, if they cover all that any iteration
/// stores.
fn last_writes(scop: &Scop, array: ArrayId, private: &[LoopId], solver: &Solver) -> Result<Option<Vec<Part>>, Failure> {
    let (mut parts, mut covered, mut lasts) = (Vec::new(), Vec::new(), Vec::<Affine>::new());
    let is_inside = |own: &StmtId| scop[*own].loops.starts_with(private);
    let moves = |counter| {
        let mut inside = uses(scop, array).filter(|(user, _)| is_inside(user));
        inside.any(|(_, node)| node.affines().iter().any(|subscript| subscript.mentions(Var::Iter(counter))))
    };
    let still: Vec<_> = private.iter().copied().filter(|&counter| !moves(counter)).collect();
    for writer in scop.statement_ids().filter(is_inside) {
        let Statement { domain, body, .. } = &scop[writer];
        let stores = body.stores().filter(|&(id, access)| access.array == array && body[id].when.is_none());
        let mut stores: Vec<_> = stores.collect();
        if stores.is_empty() {
            continue;
        }
        for &counter in &still[lasts.len()..] {
            let Some(last) = domain.range(&Var::Iter(counter).into(), &Var::is_param).1.into_iter().next() else {
                return Ok(None);
            };
            lasts.push(last);
        }
        let ends = || still.iter().map(|&counter| Var::Iter(counter)).zip(&lasts);
        let at_last = ends().fold(domain.clone(), |domain, (var, last)| domain.substitute(var, last));
        let needs = at_last.with(ends().map(|(var, last)| Constraint::at_most(var, last)));
        if !solver.is_subset(&domain.intersect(&scop.context), &needs)? {
            return Ok(None);
        }
        // Loops that are alike store to the same elements, which need only one copy.
        stores.retain(|&(id, _)| {
            let place = place(&scop[writer], id, &at_last);
            let is_new = !covered.contains(&place);
            covered.push(place);
            is_new
        });
        let instances = domain.with(ends().map(|(var, last)| Constraint::at_most(last, var)));
        parts.extend((!stores.is_empty()).then(|| (writer, stores.iter().map(|&(id, _)| id).collect(), instances)));
    }
    Ok(Some(parts).filter(|parts| !parts.is_empty()))
}

/// The loads that no store of their iteration comes before, if the nest never changes what they read. Those that
/// happen only at odd sizes, as where one loop reads further than another has written, are ruled out in the `context`.
fn first_reads(
    scop: &Scop,
    array: ArrayId,
    private: &[LoopId],
    context: &mut Polyhedron,
    solver: &Solver,
) -> Result<Option<Vec<Part>>, Failure> {
    let (mut parts, mut assumed, roomy) = (Vec::<Part>::new(), context.clone(), roomy_sizes(scop));
    for reader in scop.statement_ids().filter(|&own| scop[own].loops.starts_with(private)) {
        let body = &scop[reader].body;
        // A conditional store leaves the old value, and so reads it in effect.
        let reads = |id: NodeId| !body[id].is_store() || body[id].when.is_some();
        for (id, _) in body.accesses().filter(|&(id, access)| access.array == array && reads(id)) {
            for piece in unfilled(scop, (reader, &body[id]), private, &assumed, solver)? {
                if solver.is_empty(&piece.intersect(&assumed))? {
                    continue;
                }
                let sizes = solver.gist(&piece.project(&Var::is_param), &assumed)?;
                let mut opposites = sizes.constraints().iter().map(Constraint::negated);
                let is_usual =
                    |it: &Constraint| solver.is_empty(&roomy.intersect(&assumed).with([it.clone()])) == Ok(false);
                if let Some(usual) = opposites.find(is_usual) {
                    assumed.add(usual);
                    continue;
                }
                if body[id].when.is_some() || is_ever_stored(scop, &body[id], &piece, solver)? {
                    return Ok(None);
                }
                let own = |var| if let Var::Sink(counter) = var { Some(Var::Iter(counter).into()) } else { None };
                let instances = solver.gist(&piece.map(&own), &assumed)?;
                match parts.last_mut().filter(|part| (part.0, &part.2) == (reader, &instances)) {
                    Some(part) => part.1.push(id),
                    None => parts.push((reader, vec![id], instances)),
                }
            }
        }
    }
    let is_few = parts.len() <= MOST_COPIES_IN;
    Ok(is_few.then(|| *context = assumed).map(|()| parts))
}

/// The sizes at which no loop is short that need not be, and none is negative.
fn roomy_sizes(scop: &Scop) -> Polyhedron {
    let mut sizes = Polyhedron::default();
    for Statement { loops, domain, .. } in &scop.statements {
        sizes.extend(domain.vars().into_iter().filter(|var| var.is_param()).map(|var| Constraint::at_most(0, var)));
        for var in loops.iter().map(|&counter| Var::Iter(counter)) {
            let spans = differences(&domain.upper_bounds(var), &domain.lower_bounds(var));
            let open = spans.into_iter().filter(|span| span.is_invariant() && span.as_constant().is_none());
            sizes.extend(open.map(|span| Constraint::at_most(ROOMY_LENGTH, span)));
        }
    }
    sizes
}

/// `instances` are over `Var::Sink`.
fn is_ever_stored(scop: &Scop, load: &Node, instances: &Polyhedron, solver: &Solver) -> Result<bool, Failure> {
    for writer in &scop.statements {
        for meeting in writer.body.stores().filter_map(|(id, _)| collision(&writer.body[id], load, &as_sink)) {
            if !solver.is_empty(&meeting.intersect(&writer.domain).intersect(instances))? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

impl Expansion {
    /// With copies for as many of the loops `around` some uses as can have them, and for at least the `fewest`.
    fn deepest(
        scop: &Scop,
        (array, ty): (ArrayId, Scalar),
        around: &[LoopId],
        fewest: usize,
        context: &mut Polyhedron,
        solver: &Solver,
    ) -> Result<Option<Self>, Failure> {
        for private in (fewest..=around.len()).rev().map(|depth| &around[..depth]) {
            if private.iter().any(|&counter| is_sweep(scop, counter))
                && let Some(is_moved) = moved_dims(scop, array, private)
                && let Some(copied_out) = last_writes(scop, array, private, solver)?
                && let Some(copied_in) = first_reads(scop, array, private, context, solver)?
            {
                return Ok(Some(Self { array, ty, private: private.to_vec(), is_moved, copied_in, copied_out }));
            }
        }
        Ok(None)
    }

    /// The element of the current iteration's copy that stands for one of the program's. A field becomes a subscript.
    fn own_element(&self, source: &Scop, access: &Access, copies: ArrayId) -> Access {
        let counters = self.private.iter().map(|&counter| Var::Iter(counter).into());
        let field =
            (source[self.array].element_bytes > self.ty.bytes()).then(|| (access.field / self.ty.bytes()).into());
        let own = access.subscripts.iter().zip(&self.is_moved).filter(|(_, is_moved)| !**is_moved);
        let subscripts = counters.chain(own.map(|(subscript, _)| subscript.clone())).chain(field).collect();
        Access { array: copies, subscripts, field: 0, ..access.clone() }
    }

    fn redirected(&self, source: &Scop, old: &Body, copies: ArrayId) -> Body {
        let (mut body, mut renamed) = (Body::default(), Vec::new());
        for mut node in old.nodes.iter().cloned() {
            node.rename_inputs(|input| renamed[input.0]);
            let (ty, location, is_store) = (node.ty, node.location, node.is_store());
            let cast = |body: &mut Body, value: NodeId, to: Scalar| match body[value].ty == to {
                true => value,
                false => body.push(Node::new(Op::Cast(Cast::BitCast), vec![value], to, location)),
            };
            if let Some(access) = node.access_mut().filter(|access| access.array == self.array) {
                (*access, node.ty) = (self.own_element(source, access, copies), self.ty);
                node.operands.iter_mut().for_each(|stored| *stored = cast(&mut body, *stored, self.ty));
            }
            let value = body.push(node);
            renamed.push(if is_store { value } else { cast(&mut body, value, ty) });
        }
        body
    }

    /// A statement in loops of its own, which copies in what a part loads, or copies out what it stores.
    fn copy(&self, source: &Scop, scop: &mut Scop, (like, accesses, instances): &Part, copies: ArrayId) -> Statement {
        let like = &source[*like];
        let (mut body, mut stores) = (Body::default(), Vec::new());
        for (node, access) in accesses.iter().filter_map(|&id| Some((&like.body[id], like.body[id].access()?))) {
            let (shared, own) = (access.clone(), self.own_element(source, access, copies));
            let (from, to) = if node.is_store() { (own, shared) } else { (shared, own) };
            let value = body
                .push(Node { sequence: node.sequence, ..Node::new(Op::Load(from), vec![], self.ty, node.location) });
            stores.push(Node::new(Op::Store(to), vec![value], self.ty, node.location));
        }
        body.nodes.extend(stores);
        let inner = like.loops[self.private.len()..].iter().map(|&counter| scop.add_loop_like(counter));
        let loops: Vec<_> = self.private.iter().copied().chain(inner).collect();
        let renamed =
            |var| like.loops.iter().position(|&own| Var::Iter(own) == var).map(|at| Var::Iter(loops[at]).into());
        let (domain, body) = (instances.map(&renamed), body.map(&renamed));
        Statement { loops, domain, body, location: like.location }
    }
}
