//! `OfferDraw`.

use crate::support::{data::*, proto::*, streams::*, *};

#[tokio::test]
async fn an_offer_outlives_its_makers_move_and_a_crash_and_a_second_one_ends_the_game() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    let offered = offer_draw(&mut client, "g", 1).await.unwrap();
    assert_eq!((offered.version, &*offered.draw_offers), (2, &[1][..]));
    assert_eq!(offer_draw(&mut client, "g", 1).await.unwrap(), offered);
    play(&mut client, "g", &WIN[..1]).await;
    server.kill();

    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let drawn = offer_draw(&mut client, "g", 2).await.unwrap();
    assert_eq!((drawn.status(), drawn.end_reason()), (GameStatus::Draw, EndReason::Agreement));
    for player in [1, 2] {
        assert_eq!(offer_draw(&mut client, "g", player).await.unwrap(), drawn);
    }
    let events = history(&mut client, "g").await.unwrap();
    let offers = Vec::from_iter(events.iter().map(|event| &event.draw_offers[..]));
    assert_eq!(offers, [&[][..], &[1], &[1], &[]]);
    assert_eq!(events[3].kind, Some(event::Kind::DrawOffered(event::DrawOffered { player: 2 })));
    assert_sound(&database);
}

#[tokio::test]
async fn a_move_crosses_an_offer_declines_it_and_is_safe_to_repeat() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    offer_draw(&mut client, "g", 2).await.unwrap();
    let crossing = MoveRequest { expected_version: Some(1), ..mark("g", 0, 0, 1) };
    let played = client.r#move(crossing.clone()).await.unwrap().into_inner();
    assert_eq!(played.version, 3);
    assert_eq!(get(&mut client, "g").await.unwrap().draw_offers, [0; 0]);

    assert_eq!(offer_draw(&mut client, "g", 1).await.unwrap().status(), GameStatus::InProgress);
    assert_eq!(client.r#move(crossing.clone()).await.unwrap().into_inner(), played);
    let other = MoveRequest { col: Some(1), ..crossing };
    assert_eq!(reason(client.r#move(other).await), "VERSION_MISMATCH");
}

#[tokio::test]
async fn of_many_players_all_who_are_still_in_must_offer() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, between("g", &["a", "b", "c", "d"])).await;
    for player in [1, 2, 3] {
        offer_draw(&mut client, "g", player).await.unwrap();
    }
    assert_eq!(resign(&mut client, "g", 1).await.unwrap().draw_offers, [2, 3]);
    assert_eq!(reason(offer_draw(&mut client, "g", 1).await), "PLAYER_ELIMINATED");
    assert_eq!(resign(&mut client, "g", 4).await.unwrap().end_reason(), EndReason::Agreement);
    assert_sound(&database);
}

#[tokio::test]
async fn a_bot_makes_no_offer_and_a_player_no_more_than_a_hundred() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let mut against_bot = between("bot", &["a", ""]);
    against_bot.players[1].set_bot(BotLevel::Easy);
    create(&mut client, against_bot).await;
    assert_eq!(reason(offer_draw(&mut client, "bot", 2).await), "SEAT_IS_BOT");

    create(&mut client, CreateGameRequest { size: Some(100), ..classic("g") }).await;
    for turn in 0..100 {
        offer_draw(&mut client, "g", 1).await.unwrap();
        let (row, col) = (turn / 50, turn % 50 * 2);
        play_all(&mut client, [mark("g", row, col, 1), mark("g", row, col + 1, 2)]).await;
    }
    assert_eq!(reason(offer_draw(&mut client, "g", 1).await), "TOO_MANY_EVENTS");
    assert_eq!(offer_draw(&mut client, "g", 2).await.unwrap().version, 302);
}
