//! Moves elements from some vectors to others with few shuffles of two vectors each.
//!
//! Making each result by itself takes a shuffle for every source that it draws on. So the results are halved again and
//! again, and what a half needs is first gathered in fewer vectors, which all its results share.

use super::ValueId;
use super::draft::Draft;

/// The number of the element in each lane. Other lanes do not matter.
pub type Contents = Vec<Option<u32>>;

#[derive(Clone)]
pub struct Holder {
    pub value: ValueId,
    pub contents: Contents,
}

impl Holder {
    fn has_any(&self, wanted: &Contents) -> bool {
        wanted.iter().any(|element| element.is_some() && self.contents.contains(element))
    }
}

impl Draft {
    /// A vector for each of `results`. All have one type, and each element that is asked for is in exactly one holder.
    /// Neighbours among the holders, and among the results, should have much to do with the same vectors.
    pub fn route(&mut self, holders: &[Holder], results: &[Contents]) -> Vec<ValueId> {
        let is_wanted = |element: &u32| results.iter().any(|result| result.contains(&Some(*element)));
        let narrowed = |holder: &Holder| Holder {
            value: holder.value,
            contents: holder.contents.iter().map(|element| element.filter(is_wanted)).collect(),
        };
        let mut holders: Vec<_> =
            holders.iter().map(narrowed).filter(|holder| holder.contents.iter().any(Option::is_some)).collect();
        if let [result] = results {
            while holders.len() > 2 {
                let pair: Vec<_> = holders.drain(..2).collect();
                holders.push(self.collect(&pair, result.clone()));
            }
            return vec![self.collect(&holders, result.clone()).value];
        }
        while let Some(fewer) = self.compacted(&holders, results) {
            holders = fewer;
        }
        let (first, second) = results.split_at(results.len().next_power_of_two() / 2);
        [self.route(&holders, first), self.route(&holders, second)].concat()
    }

    /// With neighbours that fit one vector put together, where several results need both; nothing if there are none.
    fn compacted(&mut self, holders: &[Holder], results: &[Contents]) -> Option<Vec<Holder>> {
        let (mut fewer, mut rest) = (Vec::new(), holders);
        while let [first, second, ..] = rest {
            let is_held = |element: &&Option<u32>| {
                element.is_some() && (first.contents.contains(element) || second.contents.contains(element))
            };
            let mut both: Contents = results.iter().flatten().filter(is_held).copied().collect();
            let users = results.iter().filter(|result| first.has_any(result) && second.has_any(result)).count();
            if both.len() > first.contents.len() || users < 2 {
                fewer.push(first.clone());
                rest = &rest[1..];
            } else {
                both.resize(first.contents.len(), None);
                fewer.push(self.collect(&rest[..2], both));
                rest = &rest[2..];
            }
        }
        fewer.extend_from_slice(rest);
        (fewer.len() < holders.len()).then_some(fewer)
    }

    /// As much of `wanted` as one or two holders have.
    fn collect(&mut self, holders: &[Holder], mut wanted: Contents) -> Holder {
        let all: Contents = holders.iter().flat_map(|holder| holder.contents.clone()).collect();
        wanted.iter_mut().for_each(|element| *element = element.filter(|&own| all.contains(&Some(own))));
        let place = |element: &Option<u32>| element.and(all.iter().position(|other| other == element));
        let picks: Vec<_> = wanted.iter().map(|element| place(element).map(|at| at as u32)).collect();
        let sources: Vec<_> = holders.iter().map(|holder| holder.value).collect();
        Holder { value: self.shuffle(&sources, &picks), contents: wanted }
    }
}
