//! Files as people save them give the clean file's graph, or an error that names the line.

use perennial_graphs::{Graph, Id, ReadOptions, parse, read};

fn graph(text: &str) -> Graph {
    parse(text, ReadOptions::default()).unwrap_or_else(|error| panic!("{text:?}: {error}"))
}

fn ids(graph: &Graph) -> Vec<Id<'_>> {
    (0..graph.node_count() as u32).map(|node| graph.id(node)).collect()
}

#[test]
fn nodes_are_in_order_of_id_without_loops_or_repeats() {
    let graph = graph("10 9\n9 10\n-3 10\n7 7\n18446744073709551615 9\n10 9\n");
    assert_eq!(ids(&graph), [-3, 7, 9, 10, u64::MAX.into()].map(Id::Number));
    assert_eq!(
        (graph.offsets(), graph.neighbours()),
        (&[0, 1, 1, 3, 5, 6][..], &[3, 3, 4, 0, 2, 2][..])
    );
}

#[test]
fn every_spelling_of_numbered_edges_gives_the_same_graph() {
    let spellings = [
        "1\t2\n2\t30\n30\t4",
        "1,2\r\n2, 30\r\n\r\n30 ,4,\r\n,,\r\n",
        "1;2;0,5\r2;30;1,5\r30;4;2\r",
        "1 2 0,5\n2 30 1,5\n30 4 2,5\n",
        "# a comment\n% another\n  1   2  # why\n\n2\t30 1999 friend\n30,4\n",
        "1,2\n2,30\n30 4\n",
        "1,2\n2E+00,30\n3e1,4\n",
        "1\t\t2\n2\t\t30\n30\t4\n",
        "\t1\t2\n\t2\t30\n\t30\t4\n",
        "source,target\n1,2\n2,30\n30,4\n",
        "who whom\n1 2\n2 30\n30 4\n",
        "Node A\tNode B\n1\t2\n2\t30\n30\t4\n",
        "Node A Node B\n1 2\n2 30\n30 4\n",
        "from to\n1,2\n2,30\n30,4\n",
        "Weight,Target,Source\n7,2,1\n7,30,2\n7,4,30\n",
        ",0,1\n0,1,2\n1,2,30\n2,30,4\n",
        "\"\",\"from\",\"to\"\n\"1\",\"1\",\"2\"\n\"2\",2,30\n\"3\",30,4\n",
        "1.000000000000000000e+00 2.0\n2.0 3.0e+01\n30 4\n",
        "1 2 {}\n2 30 {'weight': 4, 'colour': 'red'}\n30 4 {}\n",
        "%%MatrixMarket matrix coordinate pattern symmetric\n31 31 3\n2 1\n30 2\n30 4\n",
        "\ta\tb\n0\t1\t2\n1\t2\t30\n2\t30\t4\n",
        " a b\n0 1 2\n1 2 30\n2 30 4\n",
        "\"from\" \"to\"\n\"1\" 1 2\n\"2\" 2 30\n\"3\" 30 4\n",
        "a,b,note\n1,2,\"two\nlines\"\n2,30,\n30,4,# 1\n",
        "1,2 # why\n2,30\n30,4\n",
        "1 2 5\n2 30 7\n30 4 9\n",
        "01 02\n02 30\n30 04\n",
        "%%MatrixMarket matrix coordinate pattern symmetric\n%31 31 3\n2 1\n30 2\n30 4\n",
        "%MatrixMarket matrix coordinate double general\n30 30 3\n1 2 1D0\n2 30 2\n4 30 3\n",
        "1\u{a0}2\n\u{feff}2 30\n30 4",
    ];
    for text in spellings {
        assert_eq!(graph(text), graph("1 2\n2 30\n30 4\n"), "{text:?}");
    }
}

#[test]
fn every_spelling_of_named_edges_gives_the_same_graph() {
    let clean = graph("Zoë\tNew York\nNew York\t\"O\"\"Hare, IL\"\n");
    assert_eq!(ids(&clean), ["New York", "O\"Hare, IL", "Zoë"].map(Id::Name));
    let spellings = [
        "Zoë,New York\nNew York, \"O\"\"Hare, IL\"\n",
        "Source;Target\nZoë;New York\nNew York;\"O\"\"Hare, IL\"\n",
        "city,other,km\nZoë,New York,1.5\nNew York,\"O\"\"Hare, IL\",7\n",
        "Zoe\u{308},New York\nNew York,\"O\"\"Hare, IL\"\nNew York,Zoë\n",
        "Zoë \"New York\" 0,5\n\"New York\" \"O\"\"Hare, IL\" 1,5\n",
    ];
    for text in spellings {
        assert_eq!(graph(text), clean, "{text:?}");
    }
    assert_eq!(graph("start end\nend middle\n").edge_count(), 2);
    assert_eq!(graph("ann 1\nbob 1\nbob 2\n").edge_count(), 3);
    assert_eq!(graph("a b {'x': 1, 'y': 2}\nb c {'x': 1, 'y': 2}\n"), graph("a b\nb c\n"));
}

#[test]
fn what_is_not_an_edge_is_an_error() {
    let cases = [
        ("1 2\n\n# note\n3\n", "line 4 (\"3\") does not have two ids"),
        ("1,2\n3,,4\n", "line 2"),
        ("1\t2\t5\n3\t\t4\n", "line 2"),
        ("1 2\n2 3\nthis is not an edge\n", "line 3"),
        ("1 2\n2 3\nTotal 2\n", "line 3"),
        ("1 2\n2 3x\n", "line 2"),
        ("#DIV/0!,2\n2,3\n3,4\n", "spreadsheet's error"),
        ("a,b\nb,c\nc,#N/A\n", "spreadsheet's error"),
        ("1 2x\n2 3\n3 4\n", "line 1"),
        ("0.5 0.25\n1.5 2\n", "line 1"),
        ("a,b\n1,2\n2,3\na,b\n3,4\n", "line 4"),
        ("1\t2\t5\n\t3\t4\n3\t1\t5\n", "line 2"),
        ("a b\nb c\nNew York c\n", "line 3"),
        ("a,b\nb,c\nNew York\n", "line 3"),
        ("person,friend\nann,bob\n", "--header"),
        ("4 3\n1 2\n2 3\n3 4\n", "--header"),
        ("a b\nb c\nb Zo\u{fffd}\n", "line 3 (\"b Zo\u{fffd}\") is not UTF-8"),
        ("This is not a graph.\n", "line 1"),
        ("# nothing\n", "no edges"),
        ("source,target\n", "no edges"),
        ("0 1 0\n1 0 1\n0 1 0\n", "adjacency matrix"),
        ("c made by hand\np edge 2 1\ne 1 2\n", "DIMACS"),
        ("*Vertices 2\n*Edges\n1 2\n", "Pajek"),
        (
            "%%MatrixMarket matrix coordinate pattern symmetric\n6 6 5\n2 1\n3 2\n",
            "5 entries promised and 2 found",
        ),
        ("4 5\n2 3 4\n1 3\n1 2 4\n1 3\n", "METIS"),
        ("4 4\n2 4\n1 3\n2 4\n1 3\n", "METIS"),
        ("% a path and a lone node\n4 2 001\n2 7\n1 7 4 9\n\n2 9\n", "METIS"),
        ("1 2 3 4\n2 3\n3 4 5\n", "adjacency list"),
        ("0 2.5 0\n2.5 0 7\n0 7 0\n", "adjacency matrix"),
        (",a,b,c\na,0,1,0\nb,1,0,1\nc,0,1,0\n", "adjacency matrix"),
        ("a,b,c\n0,3,0\n3,0,1\n0,1,0\n", "adjacency matrix"),
        ("1 0 1 1\n0 1 1 0\n1 1 0 0\n0 0 1 1\n1 0 0 0\n1 1 1 0\n", "adjacency matrix"),
        ("from,to,note\na,b,\"5 inch\nb,c,x\n", "line 2 (\"a,b,\\\"5 inch\") opens a quote"),
        ("\"from,to\n1,2\n\"2\",3\n3,4\n4,1\n", "line 1 (\"\\\"from,to\") opens a quote"),
        ("1x,2 # why\n2,30\n30,4\n", "line 1"),
        ("a,b # why\nb,c\nc,a\n", "may end in a comment"),
        ("1;2\n2;3.000\n", "may mark thousands"),
    ];
    for (text, expected) in cases {
        let message = parse(text, ReadOptions::default()).expect_err(text).to_string();
        assert!(message.contains(expected), "{text:?}: {message}");
    }
}

#[test]
fn the_user_settles_what_is_unclear() {
    let plain = ReadOptions::default();
    let header = [true, false].map(|said| ReadOptions { header: Some(said), ..plain });
    let names = [true, false].map(|said| ReadOptions { names: Some(said), ..plain });
    let columns = [[0, 1], [1, 2]].map(|said| ReadOptions { columns: Some(said), ..plain });
    let bipartite = [true, false].map(|said| ReadOptions { bipartite: Some(said), ..plain });
    let comments = [true, false].map(|said| ReadOptions { comments: Some(said), ..plain });
    for (text, option, readings, counts) in [
        ("person,friend\nann,bob\n", "--header", header, [(2, 1), (4, 2)]),
        ("4 3\n101 205\n205 307\n307 409\n", "--header", header, [(4, 3), (6, 4)]),
        ("4 3\nann bob\nbob cy\ncy dee\n", "--header", header, [(4, 3), (6, 4)]),
        ("9 9 3\n1 2 5\n4 2 7\n4 9 1\n", "--header", header, [(4, 3), (4, 3)]),
        ("007 1\n7 2\n07 3\n", "--names", names, [(6, 3), (4, 3)]),
        ("0,10,20\n1,20,30\n2,30,40\n", "--columns", columns, [(6, 3), (4, 3)]),
        ("id,a,b\n7,10,20\n3,20,30\n", "--columns", columns, [(4, 2), (3, 2)]),
        ("ann,knows,bob\nbob,knows,cy\ncy,likes,ann\n", "--columns", columns, [(5, 3), (5, 3)]),
        ("userId,movieId\n1,1\n2,1\n2,2\n", "--bipartite", bipartite, [(4, 3), (2, 1)]),
        ("go,#rust\n#rust,zig\nzig,go\n", "--comments", comments, [(3, 2), (3, 3)]),
    ] {
        let message = parse(text, plain).expect_err(text).to_string();
        assert!(message.contains(option), "{text:?}: {message}");
        let count =
            |options| parse(text, options).map(|graph| (graph.node_count(), graph.edge_count()));
        assert_eq!(readings.map(|options| count(options).unwrap()), counts, "{text:?}");
    }
    let titled = parse("My report,\nsource,target\nann,bob\nbob,cy\n", header[0]).unwrap_err();
    assert!(
        titled.to_string().contains("line 2 (\"source,target\") may be the header"),
        "{titled}"
    );
    assert_eq!(parse("1 2\n2 x\n007 7\n", names[0]).unwrap().edge_count(), 3);
}

#[test]
fn a_hash_within_a_field_is_part_of_the_name() {
    let graph = graph("source,target\nHall,Room #1\nHall,Room #2\nHall,Room #3\n");
    assert_eq!(ids(&graph), ["Hall", "Room #1", "Room #2", "Room #3"].map(Id::Name));
}

#[test]
fn the_sides_of_a_bipartite_file_stay_apart() {
    let konect = graph("% bip unweighted\n% 4 3 2\n1 1\n2 1\n2 2\n3 2\n");
    assert_eq!(ids(&konect), ["left:1", "left:2", "left:3", "right:1", "right:2"].map(Id::Name));
    assert_eq!((konect.edge_count(), konect.find("right:1")), (4, Some(3)));
    assert_eq!(
        graph("%%MatrixMarket matrix array integer general\n3 2\n1\n1\n0\n0\n1\n1\n"),
        konect
    );
}

/// Small lists of every shape are where a guess at another layout would go wrong.
#[test]
fn plain_lists_rarely_need_an_option_and_are_never_misread() {
    let (mut random, mut asked) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..2000 {
        let nodes = random.u32(5..40);
        let edges =
            Vec::from_iter((0..random.usize(5..60)).map(|_| [(); 2].map(|()| random.u32(..nodes))));
        let separator = random.choice([" ", "\t", ",", ";"]).unwrap();
        let weight = |random: &mut fastrand::Rng, kind| match kind {
            0 => String::new(),
            1 => format!("{separator}{}", random.u32(1..9)),
            _ => format!("{separator}{}", random.f32()),
        };
        let kind = random.u8(..3);
        let text = String::from_iter(
            edges.iter().map(|[a, b]| format!("{a}{separator}{b}{}\n", weight(&mut random, kind))),
        );
        let Ok(graph) = parse(&text, ReadOptions::default()) else {
            asked += 1;
            continue;
        };
        let sorted = edges.iter().filter(|[a, b]| a != b).map(|&[a, b]| [a.min(b), a.max(b)]);
        let distinct = std::collections::BTreeSet::from_iter(sorted);
        assert_eq!(graph.edge_count(), distinct.len(), "{text}");
        for [a, b] in
            distinct.into_iter().map(|edge| edge.map(|id| graph.find(&id.to_string()).unwrap()))
        {
            let row = &graph.neighbours()
                [graph.offsets()[a as usize] as usize..graph.offsets()[a as usize + 1] as usize];
            assert!(row.is_sorted() && row.contains(&b), "{text}");
        }
    }
    assert!(asked < 20, "{asked}");
}

#[test]
fn byte_order_marks_and_foreign_comments_are_read() {
    let utf16 = "\u{feff}a,b\r\n1,2\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [b"\xef\xbb\xbf1,2\n".to_vec(), b"# caf\xe9\n1 2\n".to_vec(), utf16] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        assert_eq!(read(file.path(), ReadOptions::default()).unwrap(), graph("1 2"));
    }
}

#[test]
fn an_oversized_file_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(1 << 40).unwrap();
    assert!(read(file.path(), ReadOptions::default()).unwrap_err().to_string().contains("1 GiB"));
}
