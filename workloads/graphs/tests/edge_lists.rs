//! Files as people save them give the clean file's graph, or an error that names the line.

use perennial_graphs::{Graph, Id, ReadOptions, parse, read};

fn graph(text: &str) -> Graph {
    parse(text, ReadOptions::default()).unwrap_or_else(|error| panic!("{text:?}: {error}"))
}

#[test]
fn nodes_are_in_order_of_id_without_loops_or_repeats() {
    let graph = graph("10 9\n9 10\n-3 10\n7 7\n18446744073709551615 9\n10 9\n");
    assert_eq!(graph.ids(), [-3, 7, 9, 10, u64::MAX.into()].map(Id::Number));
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
        "1\u{a0}2\n\u{feff}2 30\n30 4",
    ];
    for text in spellings {
        assert_eq!(graph(text), graph("1 2\n2 30\n30 4\n"), "{text:?}");
    }
}

#[test]
fn every_spelling_of_named_edges_gives_the_same_graph() {
    let clean = graph("Zoë\tNew York\nNew York\t\"O\"\"Hare, IL\"\n");
    assert_eq!(
        clean.ids(),
        ["New York", "O\"Hare, IL", "Zoë"].map(|name| Id::Name(name.to_owned()))
    );
    let spellings = [
        "Zoë,New York\nNew York, \"O\"\"Hare, IL\"\n",
        "Source;Target\nZoë;New York\nNew York;\"O\"\"Hare, IL\"\n",
        "city,other,km\nZoë,New York,1.5\nNew York,\"O\"\"Hare, IL\",7\n",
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
        ("1 2x\n2 3\n3 4\n", "line 1"),
        ("0.5 0.25\n1.5 2\n", "line 1"),
        ("a,b\n1,2\n2,3\na,b\n3,4\n", "line 1"),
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
        ("%%MatrixMarket matrix array real general\n1 1\n3\n", "dense"),
    ];
    for (text, expected) in cases {
        let message = parse(text, ReadOptions::default()).expect_err(text).to_string();
        assert!(message.contains(expected), "{text:?}: {message}");
    }
}

#[test]
fn the_user_settles_what_is_unclear() {
    let edges =
        |text, header, names| parse(text, ReadOptions { header, names }).unwrap().edge_count();
    assert_eq!(
        [Some(true), Some(false)].map(|header| edges("person,friend\nann,bob\n", header, false)),
        [1, 2]
    );
    assert_eq!(edges("4 3\n1 2\n2 3\n1 4\n", Some(true), false), 3);
    assert_eq!(edges("1 2\n2 x\n007 7\n", None, true), 3);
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
