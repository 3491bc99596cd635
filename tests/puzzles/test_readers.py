"""Files as people save them, and the real mazes and displays."""

import codecs
import csv
import io
import random
from itertools import pairwise
from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st

from puzzles.maze import Grid
from puzzles.readers import text, travel
from puzzles.readers.segments import EXAMPLE

LINKS = """from,to,mode,cost
Zürich,Bern,train,1.5
Bern,Genève,bus,2
Zürich,Genève,plane,3.75
Bern,Zürich,car,1
"""
SAVED = {
    "bom": codecs.BOM_UTF8 + LINKS.encode(),
    "utf-16": LINKS.encode("utf-16"),
    "utf-16-be": LINKS.encode("utf-16-be"),
    "cp1252": LINKS.encode("cp1252"),
    "cr": LINKS.replace("\n", "\r"),
    "crlf": LINKS.replace("\n", "\r\n\r\n"),
    "title": "My trips, 2026\n# from here to there\n,,,\n" + LINKS + "# the end\n",
    "semicolon": LINKS.replace(",", ";").replace(".", ",").replace("from;to", "FROM; To"),
    "padded": LINKS.replace("Bern,Gen", "Bern\0,Gen"),
    "header as a comment": "# " + LINKS,
    "tab": LINKS.replace(",", "\t"),
    "quoted": LINKS.replace("1.5", '"1,5"').replace("3.75", '"3,75"'),
}


@pytest.mark.parametrize("form", SAVED)
def test_links(command, form):
    result = command(
        "travel", "-", "--from", "Zürich", "--to", "Genève", "--all", "--json", stdin=SAVED[form]
    )
    assert [[step["mode"] for step in route] for route in result.lines[0]["solutions"]] == [
        ["train", "bus"],
        ["plane"],
    ]


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("travel", "from;to;mode;cost\na;b;c;1,234", ":2: the cost '1,234' could be 1.234 or 1234"),
        ("travel", "from,to,mode,cost\na,b,c,1,5", ":2: 5 fields"),
        ("travel", "from,to,mode,cost\na,b,c,-1", ":2: the cost must be a number"),
        ("travel", "from,to,mode,cost\na,b,c,1\nb,c,d,", ":3: the cost must be a number"),
        ("travel", "from,to,mode,price,fare\na,b,c,1,2", ":1: is the cost 'price' or 'fare'?"),
        ("travel", "from,to,toll\na,b,1", ":1: is the column 'toll' the cost?"),
        ("travel", "from,to,km\na,b,1\nb,c,far", ":3: the km must be a number"),
        ("travel", "My links\nfrom,place,cost\na,b,1", ":2: the header has no column 'to'"),
        ("travel", "source,origin,to\na,b,c", ":1: two columns could be 'from'"),
        ("maze", "# # # #\n# S .. #\n# G . #\n# # # #", ":2: the cells in column 5 touch"),
        ("maze", "S # G\n  #  \n     ", ":1: are the spaces open cells, or gaps"),
        ("maze", "# # # #\n # S # G #\n# # # #", ":1: are the spaces open cells, or gaps"),
        ("maze", "S . .\n# ? .\nG . .", ":2: '?' in column 3"),
        ("maze", "S  \n  #\nG  ", ":1: are the spaces open cells, or gaps"),
        ("maze", "S00\n00G", ":1: '0' in column 2"),
        ("maze", "1111\n1S01\n10G1\n1111", ":1: '1' in column 1"),
        ("travel", 'from\tto\tnote\na\tb\t"gate\nb\tc\tx', ":2: a quotation mark opens"),
        ("travel", 'from\tto\tnote\na\tb\t"gate\nb\tc\t"x\nc\td\t', ":2: a quotation mark opens"),
        ("travel", 'from\tto\tnote\na\tb\t"\nb\tc\t"', ":2: a quotation mark here joins"),
        ("travel", 'from,to,cost,note\na,b,1,"x\ny"\nb,c,far,z', ":4: the cost must be a number"),
        ("travel", "a,b\nb,c,1", ":1: there is no header"),
        ("travel", "a,b,1\nb,c,1,5", ":2: 4 fields, but 3 columns"),
        ("travel", "form,to,cost\na,b,1", ":1: the header has no column 'from'"),
        ("travel", "from,to,toll\na,b,\nb,c,5", ":1: is the column 'toll' the cost?"),
        ("maze", "S.F\n..G", ":1: 'F' in column 3"),
        ("travel", "from,to,mode\na,,c", ":2: the 'to' field is empty"),
        ("travel", 'from,to,mode\na,b,"c\nb,c,d', ":2: a quotation mark"),
        ("travel", "a,b,c", ":1: there is no header"),
        ("maze", "####\n#S?#\n#G.#", ":2: '?' in column 3"),
        ("maze", "S....\nWWW#.\nG....", ":2: 'W' in column 1"),
        ("maze", "S....\n#TTT.\nG....", ":2: 'T' in column 2"),
        ("maze", "S....\n%%%%.\n////.\nG....", ":2: '%' in column 1"),
        ("maze", "S    \n%%%\nG    ", ":2: '%' in column 1"),
        ("maze", "#######\n#S    #\n# key #\n#G    #\n#######", ":3: 'k' in column 3"),
        ("maze", "#####\n#S %%\n#G  #\n#####", ":2: '%' in column 4"),
        ("maze", ".ooo.\nS.#.G\n..#..\n.....", ":1: 'o' in column 2"),
        ("maze", "S.#.G\n..#..\n.ooo.", ":3: 'o' in column 2"),
        ("travel", "from,to,departure_time,amount\na,b,0800,1", ":1: is the column 'amount' the cost?"),
        ("travel", "from,to,arrival time\na,b,0800", ":1: is the column 'arrival time' the cost?"),
        ("travel", "from,to,wait time,euros\na,b,5,1", ":1: is the cost 'wait time' or 'euros'?"),
        ("maze", "S#G\n.#.\n\n...\n..G", ":4: the maze has no start"),
        ("maze", "####\n#SS#\n#G.#", ":2: a second start"),
        ("maze", "####\n#S.#\n####", ":1: the maze has no goal"),
        ("maze", "S...\n..\n...G", ":2: this row has 2 cells"),
        ("maze", "S" + "." * 3000 + "G", ":1: the maze is 1 by 3002"),
        ("maze", "type octile\nheight 1\nwidth 1\nmap\n.", "--scenario"),
        ("maze", "", ":1: the file is empty"),
        ("maze", b"PK\x03\x04\0\0\xff", "not a text file"),
        ("travel", b"from,to\na,\x81b", ":2: the text is not UTF-8"),
        ("maze", "#" * 100_001, ":1: the line is longer"),
        ("segments", "ab cd | ef", ":1: expected 10 patterns"),
        ("segments", EXAMPLE.replace("a", "z", 1), "letters from a to g"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_input_names_line_and_cause(command, kind, content, message):
    result = command(kind, "-", stdin=content)
    assert result.status == 2
    assert result.err.startswith("<stdin>:")
    assert message in result.err


def test_file_size_limit(command, monkeypatch):
    monkeypatch.setattr(text, "MAX_FILE_BYTES", 10)
    assert "larger than the limit" in command("maze", "-", stdin="S..........G").err


def test_good_instances_beside_a_bad_one(command):
    result = command("segments", "-", "--json", stdin=f"Day 8\n{EXAMPLE}\nab | cd\n{EXAMPLE.upper()}")
    assert (result.status, result.firsts) == (2, [1963, 1963])


@pytest.mark.parametrize(
    ("picture", "lengths"),
    [
        ("# My maze\n\n  #####\n  #S#G#  \n  # # #\n  #   #\n  #####\n", [6]),
        ("S#G\n # \n   \n", [6]),
        ("# 5x5\n```\n#####\n#S..#\n###.# // a gap\n# the lower half\n#G..# # the goal\n#####\n```", [6]),
        ("S . . . . // the top\n# # # # . % a wall\nG . . . .", [10]),
        ("#,#,#,# # the top\n#,S, ,#\n#,#,G,#", [2]),
        ("#####\n\n#S#G#\n#...#\n#####", [4]),
        ("#,#,#,#,#\n#,S,#,G,#\n,,,,\n#,,,,#\n#,#,#,#,#", [4]),
        ("S,#,G\n,,", [4]),
        ("%%%%%\n%S..%\n%%%.% // a gap\n%G..%\n%%%%%", [6]),
        ('"S","#","G"\n"","",""', [4]),
        ("S.G\n\nSecond maze\nS#G\n...", [2, 4]),
        ("Maze1\nS...G\nMaze2\nS.G..", [4, 2]),
        ("#####\n#A B#\n#####", [2]),
        ("S.F\n\ns#g\n...", [2, 4]),
        ("o---o---o\n| S | G |\no   o   o\n|       |\no---o---o", [3]),
    ],
)
def test_pictures(command, picture, lengths):
    assert [found["length"] for found in command("maze", "-", "--json", stdin=picture).firsts] == lengths


@pytest.mark.parametrize("strategy", ["dfs", "bfs", "fair", "best-first", "shuffled"])
def test_first_route_is_a_shortest(command, strategy):
    [found] = command("maze", "-", "--json", "--strategy", strategy, stdin="S...\n....\nG...").firsts
    assert found == {"length": 2, "route": [[0, 0], [1, 0], [2, 0]]}


def test_real_picture_and_displays(command, data):
    routes = command("maze", data / "mazes/picture.txt", "--all", "--json").lines[0]["solutions"]
    assert [route["length"] for route in routes] == [26, 28]
    assert sum(command("segments", data / "segments/sample.txt", "--json").firsts) == 61229


def test_micromouse(command, data):
    for row in (data / "mazes/micromouse-shortest.tsv").read_text().splitlines()[1:]:
        name, moves = row.split("\t")
        result = command("maze", data / "mazes/micromouse" / name, "--json")
        expected = {"none": (1, []), "no start": (2, [])}.get(moves) or (0, [int(moves)])
        assert (result.status, [found["length"] for found in result.firsts]) == expected


@pytest.mark.parametrize(("side", "every"), [(32, 1), (128, 250)])
def test_movingai(command, data, side, every):
    stem = data / f"mazes/movingai/maze-{side}-{side}-2"
    queries = stem.with_name(stem.name + "-even-1.scen").read_text().splitlines()[1::every]
    rows = stem.with_suffix(".map").read_text().splitlines()[4:]
    result = command("maze", stem.with_suffix(".map"), "--scenario", "-", "--json", stdin="\n".join(queries))
    assert [found["length"] for found in result.firsts] == pytest.approx(
        [float(q.split()[-1]) for q in queries]
    )
    for found in result.firsts:
        for (r, c), (y, x) in pairwise(found["route"]):
            assert max(abs(r - y), abs(c - x)) == 1
            assert rows[r][x] == rows[y][c] == rows[y][x] == "."


def test_a_place_that_looks_like_a_comment(command):
    text = "from,to,mode,cost\na,#1 Dock,car,1\n#1 Dock,c,car,1\n#a,c,bus,0\na,c,air,9"
    [route] = command("travel", "-", "--from", "a", "--to", "c", "--json", stdin=text).firsts
    assert [step["to"] for step in route] == ["#1 Dock", "c"]


def test_a_dense_network_with_no_route_is_not_searched_path_by_path(command):
    links = [f"p{a},p{b},bus" for a in range(25) for b in range(25)]
    text = "\n".join(["from,to,mode", "far,p0,boat", *links])
    [line] = command("travel", "-", "--from", "p0", "--to", "far", "--json", stdin=text).lines
    assert (line["count"], line["complete"], line["stats"]["nodes"] < 1000) == (0, True, True)


WALLED = ["#####", "#S..#", "###.#", "#G..#", "#####"]


@pytest.mark.parametrize("margin", ["", "   "])
@pytest.mark.parametrize(
    ("gap", "open_cell"),
    [(" ", "."), (" ", " "), ("  ", "."), ("  ", " "), ("\t", ""), (",", "."), (", ", "")],
)
def test_gaps_between_cells_are_no_way_through_a_wall(command, gap, open_cell, margin):
    picture = "\n".join(margin + gap.join(row).replace(".", open_cell) for row in WALLED)
    assert [found["length"] for found in command("maze", "-", "--json", stdin=picture).firsts] == [6]


def test_a_spaced_maze_is_read_as_the_same_maze_or_refused(command):
    rng, same = random.Random(1), 0
    for _ in range(60):
        height, width = rng.randint(2, 5), rng.randint(2, 5)
        cells = [*"SG##", *rng.choices("#..", k=height * width - 4)]
        rng.shuffle(cells)
        rows = ["".join(cells[r * width : (r + 1) * width]) for r in range(height)]
        expected = command("maze", "-", "--json", stdin="\n".join(rows)).firsts
        for blank in ". ":
            spaced = command(
                "maze", "-", "--json", stdin="\n".join(" ".join(row).replace(".", blank) for row in rows)
            )
            assert spaced.status == 2 or spaced.firsts == expected, rows
            same += spaced.status != 2
    assert same > 50


def test_swamp_is_ground_and_water_leads_only_to_water(command, tmp_path):
    (tmp_path / "a.map").write_text("type octile\nheight 3\nwidth 3\nmap\n.S.\nWWW\n..W\n")
    queries = "\n".join(f"0 a.map 3 3 {ends} 0" for ends in ["0 0 2 0", "0 0 0 2", "0 1 2 2"])
    lines = command("maze", tmp_path / "a.map", "--scenario", "-", "--json", stdin=queries).lines
    assert [[found["length"] for found in line["solutions"]] for line in lines] == [[2], [], [3]]


def test_the_largest_maze_is_not_looked_at_cell_by_cell(command, monkeypatch):
    asked, neighbours = [], Grid.neighbours
    monkeypatch.setattr(Grid, "neighbours", lambda grid, cell: asked.append(cell) or neighbours(grid, cell))
    picture = "SG" + "." * 2046 + ("\n" + "." * 2048) * 2047
    assert command("maze", "-", "--json", "--engine", "replay", stdin=picture).firsts[0]["length"] == 1
    assert 0 < len(asked) < 10


@pytest.mark.parametrize("flag", ["--count", "--all"])
def test_a_goal_that_cannot_be_reached_is_not_sought_route_by_route(command, flag):
    picture = "S.......\n" + "........\n" * 7 + "########\n.......G"
    links = "\n".join(["from,to", "far,p0", *(f"p{a},p{b}" for a in range(25) for b in range(25))])
    for arguments, content in (["maze"], picture), (["travel", "--from", "p0", "--to", "far"], links):
        [line] = command(*arguments, "-", flag, "--json", "--timeout", 600, stdin=content).lines
        assert (line["count"], line["complete"], line["stats"]["nodes"] < 1000) == (0, True, True)


@pytest.mark.parametrize(
    "header", ["from,to,cost", "Source,Destination,Distance (km)", "origin;target;weight", "from\tto\tprice"]
)
def test_other_headers(command, header):
    delimiter = next(each for each in ",;\t" if each in header)
    content = header + "\na,c,5\na,b,1\nb,c,3".replace(",", delimiter)
    result = command("travel", "-", "--from", "a", "--to", "c", stdin=content)
    assert result.out.splitlines()[-1].split() == ["total", "4"]


def test_other_columns_beside_the_mode_are_still_allowed(command):
    result = command("travel", "-", "--from", "a", "--to", "b", stdin="from,to,mode,time\na,b,bus,9:30")
    assert (result.status, "not ordered by cost" in result.err) == (0, True)


@pytest.mark.parametrize(
    ("content", "remark"),
    [
        ("from,to,time,eur\na,b,1,2", ":1: the cost is 'time'. To use 'eur'"),
        ("from,to,mode,amount\na,b,bus,2", "'amount' the cost?"),
        ("from,to,cost,two_way\na,b,1,1", ":1: the column 'two_way' is ignored"),
        ("line,from,to,cost\nExpress,a,b,9\n#7 bus,a,b,2", ":3: this line is taken as a comment"),
        ('line,from,to,cost\nExpress,a,b,9\n"#7 bus",a,b,2', ""),
        ("from,to,cost\na,b,9\n#a,b,2\n# no, not, this", ""),
    ],
)
def test_what_is_left_out_of_the_links_is_remarked_on(command, content, remark):
    result = command("travel", "-", "--from", "a", "--to", "b", stdin=content)
    assert (result.status, bool(result.err)) == (0, bool(remark))
    assert remark in result.err


@pytest.mark.parametrize("places", [300, 3000])
def test_a_large_network_gives_the_cheapest_route_in_few_nodes(command, places):
    rng = random.Random(1)
    links = {(rng.randrange(places), rng.randrange(places)): rng.randint(1, 99) for _ in range(10 * places)}
    least = {0: 0}
    for _ in range(30):  # Bellman and Ford's algorithm
        for (start, end), price in links.items():
            least[end] = min(least.get(end, inf), least.get(start, inf) + price)
    content = "from,to,cost\n" + "\n".join(f"{start},{end},{price}" for (start, end), price in links.items())
    for goal in range(1, 6):
        [line] = command("travel", "-", "--from", 0, "--to", goal, "--json", stdin=content).lines
        assert sum(links[int(step["from"]), int(step["to"])] for step in line["solutions"][0]) == least[goal]
        assert line["stats"]["nodes"] < 300


def test_blank_lines_are_counted_whatever_ends_them(command):
    result = command("segments", "-", stdin="\r\n" * 5000 + " \r" * 5000 + "\r\r\n\nab | cd")
    assert result.err.startswith("<stdin>:10003: ")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize(
    "content",
    [
        "S.G\n...",
        "a,b,5€",
        "É\tÅrhus\t1",
        "2÷ a1 b1",
        "1···\n····",
        "L’Isle;Café",
        "a,b\n" * 60_000 + "Genève",
    ],
    ids=lambda content: ascii(content[-9:]),
)
def test_a_short_file_or_a_late_accent_is_decoded_as_it_was_written(tmp_path, content, encoding):
    (path := tmp_path / "file").write_bytes(content.encode(encoding))
    assert [line.text for line in text.read_lines(str(path))] == content.split("\n")


NOTES = st.lists(st.sampled_from(["gate", "\n", "# 4", "//", "%", '"', ",", ";", "|", " ", "a,c,0"])).map(
    "".join
)


@given(
    st.lists(NOTES, min_size=4, max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_the_csv_module_writes_is_read_back(notes, delimiter, quoting):
    rows = [["from", "to", "cost\n(EUR)"], ["a", "b", 1], ["b", "c", 2], ["a", "c", 9]]
    file = io.StringIO()
    for row, note in zip(rows, notes, strict=True):
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerow([*row, "note" + note])
        file.write('# a comment, "with a quotation mark\n')
    [instance] = travel.read(text.split_lines("", file.getvalue()), "a", "c")
    assert [[link.start, link.end, link.cost] for link in instance.args[0]] == rows[1:]


@pytest.mark.parametrize(
    "content",
    [
        "Start,Mid,3\nMid,End,4\nStart,End,9",
        "Start,End,9\nStart,Mid,3\nMid,End,4",
        "My routes,,\n# by bus, or not\n\nStart,Mid,3,\nMid,End,4,\nStart,End,9,",
        "Start;Mid;3,5\nMid;End;4\nStart;End;9",
        "Start\tMid\t$3\nMid\tEnd\t$4\nStart\tEnd\t$9",
        "Trips,Europe,2024\norigin,target,km\nStart,Mid,3\nMid,End,4\nStart,End,9",
    ],
)
def test_two_places_and_a_number_need_no_header(command, content):
    result = command("travel", "-", "--from", "Start", "--to", "End", "--all", "--json", stdin=content)
    assert [[step["to"] for step in route] for route in result.lines[0]["solutions"]] == [
        ["Mid", "End"],
        ["End"],
    ]
    assert result.err == ""


@pytest.mark.parametrize("wall", "*01%/@W+█")
@pytest.mark.parametrize(("gap", "open_cell"), [("", "."), ("", " "), (" ", "."), (" ", " "), (",", "")])
def test_the_only_other_mark_is_the_wall(command, wall, gap, open_cell):
    rows = [gap.join(row).replace(".", open_cell).replace("#", wall) for row in WALLED]
    result = command("maze", "-", "--json", stdin="\n".join(["# Maze 10", "# 5x5", *rows]))
    assert result.firsts == [{"length": 6, "route": [[1, 1], [1, 2], [1, 3], [2, 3], [3, 3], [3, 2], [3, 1]]}]
    assert result.err == ""


@pytest.mark.parametrize(
    ("picture", "length", "remark"),
    [
        ("...\nS?G", 4, ":2: '?' is read as a wall"),
        ("S    \n     \n    G", 6, ":1: the spaces are read as open cells, not as gaps"),
        ("S G", 2, ":1: the spaces are read as open cells, not as gaps"),
        (" S#\n  #\n G#", 2, ":1: the spaces on the left are read as open cells"),
    ],
)
def test_a_picture_with_another_reading_gets_a_remark(command, picture, length, remark):
    result = command("maze", "-", "--json", stdin=picture)
    assert (result.status, result.firsts[0]["length"]) == (0, length)
    assert remark in result.err


@pytest.mark.parametrize(
    ("query", "status", "message"),
    [
        ("0 a.map 2 1 0 0 1 0 1", 0, ""),
        ("0 b.map 2 1 0 0 1 0 1", 0, ":1: no query names the map 'a.map'"),
        ("0 a.map 4 2 0 0 1 0 1", 2, ":1: this query is for a map 4 wide and 2 high"),
    ],
)
def test_a_scenario_for_another_map(command, tmp_path, query, status, message):
    (tmp_path / "a.map").write_text("type octile\nheight 1\nwidth 2\nmap\n..\n")
    result = command("maze", tmp_path / "a.map", "--scenario", "-", stdin=query)
    assert (result.status, bool(result.err)) == (status, bool(message))
    assert message in result.err


@pytest.mark.parametrize(("width", "has_remark"), [(1, True), (100, False)])
def test_a_beam_says_when_its_route_may_not_be_the_cheapest(command, width, has_remark):
    flags = "--from", "a", "--to", "c", "--strategy", "beam", "--width", width
    result = command("travel", "-", *flags, stdin="a,b,1\nb,c,1\na,d,1\nd,c,5")
    assert (result.status, "may be cheaper" in result.err) == (0, has_remark)
