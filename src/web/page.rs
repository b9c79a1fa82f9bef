//! The board in the browser: static files, embedded in the binary.

use axum::{
    Router,
    http::{
        StatusCode,
        header::{
            CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY,
            X_CONTENT_TYPE_OPTIONS,
        },
    },
    routing::{MethodRouter, any, get},
};
use include_dir::{Dir, include_dir};

/// The files of the page. `build.rs` has the crate rebuilt when the folder changes.
static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/web/page");

/// The content security policy: only this server's files, no inline script or style, and no way to
/// turn a string into markup. QR codes are `data:` images.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";

/// Serves `index.html` at `/`, and each script, style sheet and image at `/page/NAME`.
pub(super) fn routes() -> Router {
    let mut router = Router::new();
    for file in FILES.files() {
        let name = file.path().to_string_lossy();
        let Some(content_type) = content_type(&name) else { continue };
        let path = if name == "index.html" { "/".to_owned() } else { format!("/page/{name}") };
        router = router.route(&path, serve(content_type, file.contents()));
    }
    router
}

/// Answers for the page's files under `--no-page`. Their paths would otherwise look like RPCs.
pub(super) fn not_found() -> Router {
    Router::new().route("/page/{name}", any(StatusCode::NOT_FOUND))
}

/// The type to serve a file as. `None` if it is not for browsers.
fn content_type(name: &str) -> Option<&'static str> {
    match name.rsplit_once('.')? {
        // Only the type checker reads this file.
        ("types", "js") => None,
        (_, "js") => Some("text/javascript; charset=utf-8"),
        (_, "css") => Some("text/css; charset=utf-8"),
        (_, "html") => Some("text/html; charset=utf-8"),
        (_, "svg") => Some("image/svg+xml"),
        _ => None,
    }
}

fn serve(content_type: &'static str, contents: &'static [u8]) -> MethodRouter {
    let headers = [
        (CONTENT_TYPE, content_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        // So that an upgrade never leaves a browser with a mix of old and new files.
        (CACHE_CONTROL, "no-cache"),
    ];
    get((headers, contents))
}
