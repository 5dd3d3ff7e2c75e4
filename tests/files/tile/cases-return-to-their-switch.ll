; passes: tile<size=4>,instsimplify
; count 1: switch
; check: i32 1, label %one
; check: i32 4, label %four
; check: i32 6, label %six
; not: alloca
define i32 @f(i32 %k, ptr %out) {
entry:
  %v = alloca i32
  store i32 %k, ptr %v
  switch i32 %k, label %done [
    i32 1, label %one
    i32 2, label %two
    i32 3, label %three
    i32 4, label %four
    i32 5, label %five
    i32 6, label %six
  ]
one:
  store i32 10, ptr %v
  store i32 11, ptr %out
  br label %done
two:
  store i32 20, ptr %v
  store i32 21, ptr %out
  br label %done
three:
  store i32 30, ptr %v
  store i32 31, ptr %out
  br label %done
four:
  store i32 40, ptr %v
  store i32 41, ptr %out
  br label %done
five:
  store i32 50, ptr %v
  store i32 51, ptr %out
  br label %done
six:
  store i32 60, ptr %v
  store i32 61, ptr %out
  br label %done
done:
  %r = load i32, ptr %v
  ret i32 %r
}
