//! Compiles the proto without `protoc`, and has the crate rebuilt when the page's files change.

#[cfg(feature = "server")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use prost::Message;

    // `include_dir!` embeds this folder, but cannot tell cargo of a new file in it.
    println!("cargo::rerun-if-changed=src/web/page");
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["tictactoe/v1/game.proto"], ["proto"])?;
    let out_dir = std::path::PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out_dir.join("descriptors.bin"), descriptors.encode_to_vec())?;
    let mut config = tonic_prost_build::Config::new();
    // Maps are sorted, which makes the proto's labels the same type as the engine's.
    config.btree_map(["."]);
    let builder = tonic_prost_build::configure().codec_path("super::Codec");
    builder.compile_fds_with_config(descriptors, config)?;
    Ok(())
}

#[cfg(not(feature = "server"))]
fn main() {}
