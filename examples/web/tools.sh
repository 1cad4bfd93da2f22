# Sourced from the repository's root. Installs what a build for the web needs, and puts it on the PATH.
wasm=wasm32-unknown-unknown
tools=${XDG_CACHE_HOME:-$HOME/.cache}/bevy_yield

# It must be the very version that is compiled into the program.
bindgen=$(cargo pkgid wasm-bindgen | sed 's/.*@//')
export PATH=$tools/wasm-bindgen-$bindgen/bin:$PATH
if [ "$(wasm-bindgen --version 2>/dev/null)" != "wasm-bindgen $bindgen" ]; then
    # Optimising only the crates that do its work makes it quick to build and to run.
    options=(--config 'resolver.incompatible-rust-versions="fallback"' --config profile.dev.debug=false)
    for crate in walrus wasmparser wasm-encoder wasm-bindgen-cli-support rustc-demangle; do
        options+=(--config "profile.dev.package.$crate.opt-level=1")
    done
    cargo install --debug wasm-bindgen-cli --version "$bindgen" --root "$tools/wasm-bindgen-$bindgen" \
        --bin wasm-bindgen --bin wasm-bindgen-test-runner --config profile.dev.debug-assertions=false "${options[@]}"
fi

if [ ! -d "$(rustc --print target-libdir --target $wasm)" ] && ! rustup target add $wasm; then
    echo "rustup cannot add $wasm, so Rust comes from conda-forge"
    [ -x "$tools/wasm/bin/cargo" ] || micromamba create -qy -p "$tools/wasm" -c conda-forge rust=1.96 rust-std-$wasm=1.96
    export PATH=$tools/wasm/bin:$PATH CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}/conda
fi
