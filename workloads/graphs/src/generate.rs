//! Graphs to try the searches on.

use crate::Graph;

const RECENT_BYLINES: usize = 1_500;

/// Who wrote a paper with whom, among a number of `authors`. It is the same on every machine.
///
/// Authors return the more often the more they have written, and bring their own coauthors. With
/// 23,133 authors that resembles the arXiv condensed-matter network: see the manual.
pub fn collaborations(authors: u32) -> Graph {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut papers, mut edges) = (Vec::<Vec<u32>>::new(), Vec::new());
    // Each author of each paper, with that paper.
    let mut bylines = Vec::<(u32, u32)>::new();
    let mut known = 0;
    while known < authors {
        let mut paper = Vec::new();
        let mut circle = None;
        while paper.len() < 2 || random.u8(..100) < 62 {
            // Careers end, so only recent authors return.
            let recent = bylines.len().saturating_sub(RECENT_BYLINES) as u32..bylines.len() as u32;
            let byline = (!recent.is_empty()).then(|| bylines[random.u32(recent) as usize]);
            match (random.u8(..100), circle, byline) {
                (33..72, Some(earlier), _) => {
                    let coauthors: &Vec<u32> = &papers[earlier as usize];
                    paper.push(coauthors[random.u32(..coauthors.len() as u32) as usize]);
                }
                (33.., _, Some((author, earlier))) => {
                    paper.push(author);
                    circle = Some(earlier);
                }
                _ => {
                    paper.push(known.min(authors - 1));
                    known += 1;
                }
            }
        }
        for (index, &author) in paper.iter().enumerate() {
            edges.extend(paper[..index].iter().map(|&other| [author, other]));
            bylines.push((author, papers.len() as u32));
        }
        papers.push(paper);
    }
    // Real ids say nothing of who is near whom.
    let mut ids: Vec<u32> = (1..=authors).collect();
    (1..authors).for_each(|index| ids.swap(index as usize, random.u32(..=index) as usize));
    let edges: Vec<_> =
        edges.into_iter().map(|edge| edge.map(|author| ids[author as usize])).collect();
    Graph::numbered(edges, false)
}

/// A square of nodes, each joined to the four beside it. Ids count from 0, row by row. `side` is
/// from 2 to 2^14.
pub fn lattice(side: u32) -> Graph {
    let along = (0..side * side).filter(|node| node % side > 0).map(|node| [node - 1, node]);
    let down = (side..side * side).map(|node| [node - side, node]);
    Graph::numbered(along.chain(down).collect(), false)
}
