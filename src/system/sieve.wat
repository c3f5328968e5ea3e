;; Finds the next place where a word could start, sixteen bytes at a time. A regular expression is ten times slower.
;; The build assembles this into sieve-bytes.ts.
(module
  (memory (export "memory") 5)

  ;; The first position from $at on where the three bytes $a, $b and $c lie at their offsets, in either case,
  ;; or where a JSON escape \u begins. $end or more if there is none.
  (func (export "next")
    (param $at i32) (param $end i32)
    (param $offsetA i32) (param $a i32) (param $offsetB i32) (param $b i32) (param $offsetC i32) (param $c i32)
    (result i32)
    (local $lower v128) (local $found i32)
    (local.set $lower (i8x16.splat (i32.const 0x20)))
    (loop $scan
      (local.set $found (i8x16.bitmask (v128.or
        (v128.and
          (i8x16.eq (i8x16.splat (local.get $a))
            (v128.or (local.get $lower) (v128.load (i32.add (local.get $at) (local.get $offsetA)))))
          (v128.and
            (i8x16.eq (i8x16.splat (local.get $b))
              (v128.or (local.get $lower) (v128.load (i32.add (local.get $at) (local.get $offsetB)))))
            (i8x16.eq (i8x16.splat (local.get $c))
              (v128.or (local.get $lower) (v128.load (i32.add (local.get $at) (local.get $offsetC)))))))
        (v128.and
          (i8x16.eq (i8x16.splat (i32.const 0x5c)) (v128.load (local.get $at)))
          (i8x16.eq (i8x16.splat (i32.const 0x75)) (v128.load offset=1 (local.get $at)))))))
      (if (local.get $found)
        (then (return (i32.add (local.get $at) (i32.ctz (local.get $found))))))
      (br_if $scan (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 16))) (local.get $end))))
    (local.get $end)))
