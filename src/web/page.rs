//! The board in the browser: static files, embedded in the binary.

use axum::{
    Router,
    http::header::{
        CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY,
        X_CONTENT_TYPE_OPTIONS,
    },
    routing::{MethodRouter, get},
};

/// Only this server's files, nothing inline, and no way to turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

/// Each file's path and text.
macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$((concat!("/page/", $name), include_str!(concat!("page/", $name)))),*]
    };
}

type Files = &'static [(&'static str, &'static str)];

const IMAGES: Files = embed!["icon.svg"];
const STYLES: Files =
    embed!["board.css", "game.css", "home.css", "layout.css", "round.css", "theme.css"];
const SCRIPTS: Files = embed![
    "api.js",
    "arbiter.js",
    "board.js",
    "concessions.js",
    "connection.js",
    "dom.js",
    "errors.js",
    "form.js",
    "game.js",
    "history.js",
    "home.js",
    "key.js",
    "link.js",
    "list.js",
    "main.js",
    "marks.js",
    "news.js",
    "past.js",
    "picture.js",
    "players.js",
    "rematch.js",
    "review.js",
    "round.js",
    "seats.js",
    "share.js",
    "start.js",
    "streams.js",
    "tile.js",
    "view.js",
    "words.js",
    "zoom.js",
];

pub(super) fn routes() -> Router {
    let index = file("text/html; charset=utf-8", include_str!("page/index.html"));
    let mut router = Router::new().route("/", index);
    for (content_type, files) in [
        ("image/svg+xml", IMAGES),
        ("text/css; charset=utf-8", STYLES),
        ("text/javascript; charset=utf-8", SCRIPTS),
    ] {
        for (path, text) in files {
            router = router.route(path, file(content_type, text));
        }
    }
    router
}

fn file(content_type: &'static str, text: &'static str) -> MethodRouter {
    let headers = [
        (CONTENT_TYPE, content_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        // So that an upgrade never leaves a browser with a mix of old and new files.
        (CACHE_CONTROL, "no-cache"),
    ];
    get((headers, text))
}
