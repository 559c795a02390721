# Carries out the lines "OPERATION PATH PATH" of a file, and goes on where one fails.
while read -r operation a b; do
  case $operation in
    write) echo "$b" >"$a" ;;
    append) echo "$b" >>"$a" ;;
    patch) echo "$b" | dd of="$a" conv=notrunc ;;
    map) echo "$b" | tee "$a" >/dev/null ;;
    replace) sed -i s/e/E/ "$a" ;;
    truncate) truncate -s 2 "$a" ;;
    remove) rm "$a" || rmdir "$a" ;;
    remove-tree) rm -rf "$a" ;;
    rename) mv "$a" "$b" ;;
    swap) cp -a "$a" "$b" ;;
    link) ln -f "$a" "$b" ;;
    symlink) ln -sf "$a" "$b" ;;
    folder) mkdir -p "$a" ;;
    mode) chmod 700 "$a" ;;
    touch) touch "$a" ;;
    print) echo "$a" ;;
    die) kill -9 $$ ;;
  esac 2>/dev/null
done <"$1"
exit 0
