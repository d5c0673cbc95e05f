# What a test can do of the commands that need root, rebuild polynest or take minutes.

# Every long option among the arguments is in the text on standard input.
knows_options() {
  local help word
  help=$(cat)
  for word; do
    [[ $word != -- ]] || break
    [[ $word != --* ]] || grep -qE -e "${word%%=*}([^a-z-]|$)" <<< "$help" || { echo "unknown: $word"; return 1; }
  done
}

# The checkout's targets get the program under test and a staging folder. Others are those of the fixtures.
make() {
  local checkout=(make -C "$ROOT" --old-file=build PROGRAM="$(type -P polynest)" PLUGIN="$POLYNEST_PLUGIN")
  case " $* " in
    *' demo '* | *' install '* | *' uninstall '*) command "${checkout[@]}" DESTDIR="$PWD/staged" "$@" ;;
    *' test '* | *' fuzz '* | *' bench '* | *' dist '* | *LLVM=*) command "${checkout[@]}" --dry-run "$@" ;;
    *) command make "$@" ;;
  esac
}

sudo() {
  [[ $1 == make ]] || { echo "nothing stands in for: sudo $*"; return 1; }
  "$@"
}

# The suite that `cargo test` names is a part of this run.
cargo() {
  [[ $1 == test || $1 == install ]] || { command cargo "$@"; return; }
  command cargo "$1" --help | knows_options "$@" || return
  [[ ! " $* " =~ \ --test\ ([a-z]+) ]] || grep -q "^name = \"${BASH_REMATCH[1]}\"" "$ROOT/Cargo.toml" || return
  [[ ! " $* " =~ \ --\ ([a-z_]+) ]] || [[ -n $(find "$ROOT/src" "$ROOT/test" -name "*${BASH_REMATCH[1]}*") ]]
}

for script in "$ROOT"/bench/*.py; do
  eval "bench/${script##*/}() { PYTHONDONTWRITEBYTECODE=1 \"\$ROOT/\$FUNCNAME\" --help | knows_options \"\$@\"; }"
done

scripts/fuzz-foreign() {
  mkdir -p under-test
  ln -sf "$(type -P polynest)" "$POLYNEST_PLUGIN" under-test
  "$ROOT/scripts/fuzz-foreign" --build under-test "$@"
}

# For a part of a command: the program or one of its subcommands has each option.
polynest_knows() {
  local word
  {
    polynest --help
    for word; do
      case $word in
        explain | opt | report | tune) polynest "$word" --help ;;
        export) polynest jscop export --help ;;
      esac
    done
  } | knows_options "$@"
}
