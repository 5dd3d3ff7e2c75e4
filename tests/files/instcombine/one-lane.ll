; A vector of one lane is no scalar.
; passes: instcombine
; unchanged
define <1 x i16> @f(<1 x i16> %lane, i16 %y) {
  %x = bitcast <1 x i16> %lane to i16
  %product = mul i16 %x, %y
  %packed = bitcast i16 %product to <1 x i16>
  ret <1 x i16> %packed
}
