//! QR codes for the links on the page's printed sheet.

use std::sync::Arc;

use axum::{Router, extract::State, http::HeaderMap, response::Response, routing::get};
use qrcode::{EcLevel, QrCode, render::svg};
use tonic::Status;

use super::{
    error::{ErrorFormat, invalid_field},
    reply,
};
use crate::{
    auth::Permission,
    grpc,
    service::{Error, ErrorKind},
};

/// The header that has the link. A link holds a token, and proxies would log it in a URL.
const LINK: &str = "tictactoe-link";

/// The route `/page/qr-code`, which answers with an SVG image.
pub(super) fn routes(router: Arc<grpc::Router>) -> Router {
    let answer = async |State(router): State<Arc<grpc::Router>>, headers: HeaderMap| {
        draw(&router, &headers).await.unwrap_or_else(|status| ErrorFormat::Native.response(&status))
    };
    Router::new().route("/page/qr-code", get(answer)).with_state(router)
}

/// A code takes milliseconds of CPU, so it is drawn on a blocking thread, and only for a caller who
/// may create games.
async fn draw(router: &grpc::Router, headers: &HeaderMap) -> Result<Response, Status> {
    let credential = router.authenticate(headers)?;
    credential.check_permission(Permission::RunGames).map_err(Error::from)?;
    let link = headers.get(LINK).cloned().ok_or_else(|| invalid_field(LINK, "is required"))?;
    let drawing = tokio::task::spawn_blocking(move || {
        // The least error correction gives the largest dots, which matters for a long token.
        let code = QrCode::with_error_correction_level(link, EcLevel::L).ok()?;
        Some(code.render::<svg::Color>().module_dimensions(1, 1).build())
    });
    let image = drawing.await.map_err(|_| Error::from(ErrorKind::Bug("a QR code failed")))?;
    let image = image.ok_or_else(|| invalid_field(LINK, "is too long for a QR code"))?;
    Ok(reply::with_content_type("image/svg+xml", image))
}
