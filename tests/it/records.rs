//! `tictactoe records`.

use std::{fs, process::Output, time::Duration};

use crate::support::{
    data::{fails, succeeds},
    proto::*,
    rulings::*,
    streams::*,
    *,
};

fn records(server: &Server, args: &str) -> Output {
    tictactoe()
        .args(["records", "--server", &server.url])
        .args(args.split_whitespace())
        .output()
        .unwrap()
}

/// Player 2 begins with a set move. A move is taken back, and in the end player 1 resigns.
async fn play_the_sample(client: &mut Client, users: &[&str]) {
    let request = CreateGameRequest {
        size: Some(30),
        time_control: Some(TimeControl {
            initial: "90.5s".parse().ok(),
            increment: "2s".parse().ok(),
            per_move: "60s".parse().ok(),
            ..Default::default()
        }),
        first_player: Some(2),
        opening: cells(&[(7, 7)]),
        labels: labels(&[("cup", "spring")]),
        ..between("g", users)
    };
    create(client, request).await;
    client.r#move(mark("g", 0, 0, 1)).await.unwrap();
    rule(client, "g", take_back(1)).await.unwrap();
    client.r#move(mark("g", 5, 28, 1)).await.unwrap();
    client
        .resign(ResignRequest { game_id: "g".into(), player: 1, expected_version: None })
        .await
        .unwrap();
}

async fn annul_with_note(client: &mut Client, id: &str, note: &str) {
    let ruling_with_note = Some(Ruling { action: Some(ANNUL), note: note.into() });
    let request = ArbitrateRequest { ruling: ruling_with_note, ..ruling(id, ANNUL, None) };
    arbitrate(client, request).await.unwrap();
}

fn table(text: &str) -> Vec<Vec<String>> {
    csv::Reader::from_reader(text.as_bytes()).into_deserialize().map(Result::unwrap).collect()
}

#[tokio::test]
async fn each_format_has_the_moves_that_stand_and_names_that_stay_text() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    play_the_sample(&mut server.client().await, &["=1+1", "1,2,\"]\\\n"]).await;

    let text = succeeds(records(&server, "g"));
    let heading =
        "game_id,move,player,user_id,row,col,time,think_ms,is_opening,status,winner,end_reason\n";
    assert!(text.starts_with(heading), "{text}");
    let mut rows = table(&text);
    let times: Vec<Vec<_>> = rows.iter_mut().map(|row| row.drain(6..8).collect()).collect();
    assert!(times.iter().all(|it| humantime::parse_rfc3339(&it[0]).is_ok()) && times[0][1] == "0");
    assert_eq!(
        rows[0],
        ["g", "1", "2", "1,2,\"]\\\n", "7", "7", "true", "won", "2", "resignation"]
    );
    assert_eq!(
        rows[1..],
        [["g", "2", "1", "'=1+1", "5", "28", "false", "won", "2", "resignation"]]
    );

    let head = format!("(;FF[4]GM[4]CA[UTF-8]SZ[30]GN[g]DT[{}]", &times[0][0][..10]);
    let rest = r#"PB[1,2,"\]\\ ]PW[=1+1]TM[90.5]OT[2 fischer, 60 s per move]RE[B+R];B[hh];W[Cf])"#;
    assert_eq!(succeeds(records(&server, "g --format sgf")), format!("{head}{rest}\n"));

    let lines = [
        "Piskvorky 30x30, 11:11, 0",
        "8,8,0",
        &format!("29,6,{}", times[1][1]),
        r#"1 2 "]\ "#,
        "=1+1",
        "-1",
        "1,tictactoe",
        "",
    ];
    assert_eq!(succeeds(records(&server, "--label cup=spring --format psq")), lines.join("\r\n"));

    let mut client = server.client().await;
    for (winner, last_line) in [(1, "2,tictactoe"), (0, "0,tictactoe")] {
        rule(&mut client, "g", overrule(winner)).await.unwrap();
        assert_eq!(succeeds(records(&server, "g --format psq")).lines().last(), Some(last_line));
    }
    annul_with_note(&mut client, "g", "wrong\r\n[seats]").await;
    assert!(succeeds(records(&server, "g --format psq")).ends_with("\r\n-1\r\n"));
    assert!(succeeds(records(&server, "g --format sgf")).contains(r"RE[Void]GC[wrong [seats\]];"));
}

#[tokio::test]
async fn thinking_time_leaves_out_a_pause() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    for ruling in [PAUSE, RESUME] {
        tokio::time::sleep(Duration::from_millis(20)).await;
        rule(&mut client, "g", ruling).await.unwrap();
    }
    play(&mut client, "g", &[(0, 0)]).await;
    let request = ListEventsRequest { game_id: "g".into(), ..Default::default() };
    let events = client.list_events(request).await.unwrap().into_inner().events;
    let time = |index: usize| std::time::SystemTime::try_from(events[index].time.unwrap()).unwrap();
    let thought =
        time(1).duration_since(time(0)).unwrap() + time(3).duration_since(time(2)).unwrap();
    let row = &table(&succeeds(records(&server, "")))[0];
    assert_eq!(row[7..], [&thought.as_millis().to_string(), "false", "in_progress", "0", ""]);
}

#[tokio::test]
async fn a_game_that_a_format_cannot_hold_is_named_and_the_rest_are_written() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, between("three", &["", "", ""])).await;
    create(&mut client, CreateGameRequest { size: Some(53), ..classic("wide") }).await;
    create(&mut client, classic("won")).await;
    play(&mut client, "won", &WIN).await;

    let output = records(&server, "--format sgf");
    let tree = String::from_utf8_lossy(&output.stdout);
    assert!(tree.starts_with("(;FF[4]GM[4]CA[UTF-8]SZ[3]GN[won]DT["), "{tree}");
    assert!(tree.ends_with("]PB[X]PW[O]RE[B+];B[aa];W[ba];B[bb];W[ca];B[cc])\n"), "{tree}");
    fails(output.clone(), "three is left out: it has 3 players");
    fails(output, "wide is left out: its size is 53");

    let output = records(&server, "--format psq");
    assert!(output.stdout.is_empty());
    fails(output, "several need --to FOLDER");
    let folder = database.folder.path().join("new/folder");
    create(&mut client, CreateGameRequest { size: Some(81), ..classic("wider") }).await;
    let output = records(&server, &format!("--format psq --to {}", folder.display()));
    fails(output.clone(), "won is left out: its size is 3, and PSQ holds 5 to 80");
    fails(output, "left out: 3;");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    assert!(fs::read_to_string(folder.join("wide.psq")).unwrap().starts_with("Piskvorky 53x53"));
    fails(records(&server, "none"), "GAME_NOT_FOUND");
}

#[tokio::test]
async fn it_reads_past_one_page_of_games_and_of_events() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let opening = Vec::from_iter((0..1000).map(|index| (index / 100, index % 100)));
    let long = CreateGameRequest { size: Some(100), opening: cells(&opening), ..classic("long") };
    create(&mut client, long).await;
    let short =
        |number| CreateGameRequest { opening: cells(&[(0, 0)]), ..classic(&format!("n{number}")) };
    create_all(&mut client, (0..1000).map(short)).await;
    let rows = table(&succeeds(records(&server, "--status in-progress")));
    assert_eq!((rows.len(), &*rows[0][0]), (2000, "n999"));
    assert_eq!(rows[1999][..6], ["long", "1000", "2", "", "9", "99"]);
}

#[tokio::test]
async fn a_game_with_no_moves_has_one_row() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    abort(&mut client, "g").await.unwrap();
    let rows = table(&succeeds(records(&server, "")));
    assert_eq!(rows, [["g", "", "", "", "", "", "", "", "", "aborted", "0", "aborted"]]);
}

#[tokio::test]
async fn results_have_a_row_for_each_game_and_a_column_for_each_label_and_seat() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    play_the_sample(&mut client, &["ann", "=bob"]).await;
    let labels = labels(&[("round", "+1"), ("board", "2")]);
    create(&mut client, CreateGameRequest { labels, ..between("three", &["a", "b", "c"]) }).await;
    create(&mut client, classic("void")).await;
    play(&mut client, "void", &WIN).await;
    let end_time = get(&mut client, "void").await.unwrap().update_time.unwrap();
    annul_with_note(&mut client, "void", "@wrong,\n\"seats\"").await;

    let text = succeeds(records(&server, "--format results"));
    let heading = "game_id,label_board,label_cup,label_round,user_id_1,user_id_2,user_id_3,\
        status,winner,winner_user_id,end_reason,moves,start_time,end_time,note\n";
    assert!(text.starts_with(heading), "{text}");
    let mut rows = table(&text);
    let times: Vec<Vec<_>> = rows.iter_mut().map(|row| row.drain(12..14).collect()).collect();
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| row.join("|"))),
        [
            "void|||||||aborted|0||declared|5|'@wrong,\n\"seats\"",
            "three|2||'+1|a|b|c|in_progress|0|||0|",
            "g||spring||ann|'=bob||won|2|'=bob|resignation|2|",
        ]
    );
    assert_eq!(end_time, humantime::parse_rfc3339(&times[0][1]).unwrap().into());
    assert!(times[0][0] < times[0][1] && !times[1][0].is_empty() && times[1][1].is_empty());
}

#[tokio::test]
async fn results_with_a_name_beyond_ascii_begin_with_a_byte_order_mark() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    create(&mut server.client().await, between("g", &["Zoë", "bob"])).await;
    let text = succeeds(records(&server, "--format results"));
    assert!(text.starts_with("\u{feff}game_id,"), "{text}");
    assert_eq!(table(&text)[0][..3], ["g", "Zoë", "bob"]);
}
