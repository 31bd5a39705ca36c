//! Finds the two bundles of new links that connect the most pairs of a random graph's nodes.

use perennial::{Device, Found, Result};
use perennial_examples::links::{LINKS, Links};

/// A graph's components, as a union-find forest.
#[derive(Clone)]
struct Components {
    parents: Vec<u32>,
    sizes: Vec<u32>,
}

impl Components {
    fn new(nodes: u32, links: &[[u32; 2]]) -> Self {
        Self { parents: (0..nodes).collect(), sizes: vec![1; nodes as usize] }.with(links)
    }

    fn with(mut self, links: &[[u32; 2]]) -> Self {
        for link in links {
            let mut roots = link.map(|mut node| {
                while self.parents[node as usize] != node {
                    node = self.parents[node as usize];
                }
                node as usize
            });
            roots.sort_by_key(|&root| self.sizes[root]);
            let [small, large] = roots;
            if small != large {
                self.parents[small] = large as u32;
                self.sizes[large] += self.sizes[small];
            }
        }
        self
    }
}

fn random_links(seed: u64, nodes: u32, count: usize) -> Vec<[u32; 2]> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| [random.u32(..nodes), random.u32(..nodes)]).collect()
}

fn search(
    device: &Device,
    graph: &Components,
    links: &[[u32; 2]],
    bundle: u32,
) -> Result<Found<u64>> {
    let (table, bundles) = (device.buffer(links)?, links.len() / bundle as usize);
    let searcher = device.search(&Links { bundle }, bundles, (&graph.parents, &graph.sizes))?;
    searcher.table(LINKS, &table)?.run()
}

fn main() -> Result<()> {
    let (device, nodes) = (Device::auto()?, 20_000);
    let graph = Components::new(nodes, &random_links(1, nodes, 9_000));
    let found = search(&device, &graph, &random_links(2, nodes, 4 * 10_000), 4)?;
    for best in &found.best {
        println!("bundles {} and {} connect {} pairs", best.first, best.second, best.score);
    }
    println!("{device}: {} trials in {:.2?}", found.pairs, found.elapsed);
    Ok(())
}

#[cfg(test)]
mod tests {
    use perennial::Pair;

    use super::*;

    fn connected_pairs(graph: &Components) -> u64 {
        let roots = (0..).zip(&graph.parents).filter(|&(node, &parent)| node == parent);
        let sizes = roots.map(|(root, _)| u64::from(graph.sizes[root as usize]));
        sizes.map(|size| size * (size - 1) / 2).sum()
    }

    #[test]
    fn it_has_the_scores_of_a_copy_for_each_pair() -> Result<()> {
        let (graph, links) =
            (Components::new(200, &random_links(1, 200, 80)), random_links(2, 200, 120));
        let bundles = Vec::from_iter(links.chunks(3));
        let score = |i: usize, j: usize| {
            connected_pairs(&graph.clone().with(bundles[i]).with(bundles[j]))
                - connected_pairs(&graph)
        };
        let scores = Vec::from_iter((0..40).flat_map(|j| (0..j).map(move |i| score(i, j))));
        for device in [Device::auto()?, Device::simulator(0)] {
            let found = search(&device, &graph, &links, 3)?;
            assert_eq!(found.checksum, scores.iter().sum::<u64>(), "on {device}");
            assert_eq!(Some(&found.best[0].score), scores.iter().max(), "on {device}");
        }
        Ok(())
    }

    #[test]
    fn the_best_links_chain_the_three_largest_components() -> Result<()> {
        // They have 4, 3, 2 and 1 nodes.
        let graph = Components::new(10, &[[0, 1], [1, 2], [2, 3], [4, 5], [5, 6], [7, 8]]);
        let found = search(&Device::auto()?, &graph, &[[0, 9], [0, 4], [1, 5], [6, 7]], 1)?;
        assert_eq!(found.best, [Pair { first: 1, second: 3, score: 4 * 3 + 7 * 2 }]);
        Ok(())
    }
}
