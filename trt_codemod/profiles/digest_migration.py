"""Maps the digests that earlier releases wrote into profiles to the `code_digest` of the same samples and fixes."""

CODE_DIGESTS = {
    # Commit 240eff3 hashed the text.
    "030a7363d06cd169": "a7d2807113cfb7ef",  # advanced-index
    "ee9047fe2fbe377d": "dc6fc4b96be13584",  # advanced-index, rewritten
    "717bdd1fb6d16ca6": "c2ad2f0ff8800782",  # any-annotation
    "ec903d630a476124": "e545b942c21560f7",  # any-annotation, rewritten
    "1aa8ca31f7822a16": "4293ebf940a6a7aa",  # attention
    "fef8905142c31d9d": "73ee671b4d14184a",  # attention, rewritten
    "fe13ccf6a8fcb482": "0fabfabc2067ae54",  # batch-norm
    "eb3e4556a838d1a7": "347782fa601632af",  # batch-norm, rewritten
    "1d9f4d65ec260f05": "9487f10e09d1e341",  # batch-norm-layer
    "6f5b2caca67d294b": "e6717a962354f71c",  # batch-norm-layer, rewritten
    "65f3807a2b7c841f": "74309c493c9b83dc",  # bool-arithmetic
    "b7e1a7437a97097a": "a671f6655097fcff",  # bool-arithmetic, rewritten
    "a96542f2f32d4d8e": "92df78daf6cbc303",  # bool-flag
    "ae5b1054164ca229": "c8871a8523cbba83",  # bool-flag, rewritten
    "0a3d75b649ad55a0": "c55bd0ab2856b3c4",  # branch-binding
    "efbbc86d5803dfbd": "5559b9daf9dc4606",  # branch-binding, rewritten
    "99cb35fee33c4389": "73871324c299a18f",  # byte-cast
    "84a0da3573e98f0f": "50f203f6cecb1f20",  # byte-cast, rewritten
    "cd6ca15c419d3f06": "a8af3e0f1dfea561",  # chunk
    "4b030d51246a6051": "cd8107c3882d5bee",  # chunk, rewritten
    "eb20df1017ebab87": "fed2aaca4d085f31",  # complex-product
    "1893181f042c42bf": "fbf0d638f7c40f9e",  # complex-product, rewritten
    "398ac220037e0dd4": "eb89012891d7cf9c",  # constant-pad
    "c30dbee447b26bc8": "5b9c1b8fea1c7448",  # constant-pad, rewritten
    "2d68ff963cbf6130": "243027ca96e1feb0",  # ellipsis-slice
    "a0d2385b1d5fb08f": "3f3b6212130be76b",  # ellipsis-slice, rewritten
    "d286c45de4a0d4cd": "01f0d58d4b02c05d",  # empty-cat
    "eae1e1302e3f7d39": "2d461642be31fc84",  # empty-cat, rewritten
    "9960ac6ec5f4bb80": "60b158bca5f513e0",  # factory-device
    "018b9bd64b578403": "2472ceb3ef124056",  # factory-device, rewritten
    "da145d2775e5bb5b": "645446c0802d0881",  # fold
    "43a1fe45345007b6": "909c997c5ebfadca",  # fold, rewritten
    "2b259f5bbc4bc0fb": "7e076f8cf03f346b",  # high-rank
    "011f61cca5795ce3": "361df74e3fb33242",  # high-rank, rewritten
    "cf4dce2d54f50111": "b3f0c953f771031b",  # index-add
    "5441936776fede72": "5742a97ac79269ab",  # index-add, rewritten
    "d55430769250ea60": "8d0e682bdb826180",  # index-add, rewritten
    "1c0074bc89a9dbb9": "de1744d568d8fd67",  # index-add, rewritten
    "7da079ca289beda1": "6aabef3fa946c67e",  # index-write
    "997d659905bcbe57": "d7c6640ccb254379",  # index-write, rewritten
    "602996d7cdcf8355": "e07beffeeb38dc3c",  # int-clamp
    "b31004db256ba953": "b40d239c64a6c09a",  # int-clamp, rewritten
    "ec97e33281f63afd": "56253084f9b59452",  # int-cumsum
    "07ff2ee93f92de6a": "f5804a620e5a4f6f",  # int-cumsum, rewritten
    "5e750ecec6654aef": "2b7230bb811142ee",  # int-float-arithmetic
    "648afbbade815c52": "4dadc50de4b9a6c8",  # int-float-arithmetic, rewritten
    "8fed4ae5899137aa": "6663400707ff309e",  # int-remainder
    "fff3c5d35fb3afad": "ff2f1b1a7262f87a",  # int-remainder, rewritten
    "af78cdc7588b6f44": "9c91c21b019fe8ad",  # int-tensor-float
    "1f0a94256fc13eac": "e50139583ce976cb",  # int-tensor-float, rewritten
    "eccf51dab345f497": "17637224344a7580",  # mask-cumsum
    "0e20daf2cf2f1393": "be48fcf11f74d8e0",  # mask-cumsum, rewritten
    "982d32a041083cc6": "0d99f50b5e495844",  # mask-read
    "848f27f8139daa2b": "801ef7841d9b71ea",  # mask-read, rewritten
    "7019154e660cdc5b": "bf8817359e5f3a7c",  # mask-write
    "4d38f6800aa6fe86": "e01cecd7125d3b4a",  # mask-write, rewritten
    "dc1cc058385459ef": "723a7e5969fdd8f9",  # matrix-inverse
    "4232040f35929639": "4f9a60de7dcd81f5",  # matrix-inverse, rewritten
    "5d8a60a6f8261997": "580e5d2846f45861",  # module-index
    "d25895b0bfb1a3d2": "8a1208058c415696",  # module-index, rewritten
    "583fd2d0e3029540": "69166426ccfe8b38",  # negative-pad
    "37d72f6b2e8dffc9": "dd239a6db1d2e365",  # negative-pad, rewritten
    "cdb4ba0bd18b85a7": "cc3da3a1cb517568",  # pad-in-branch
    "edd235418e0b8e89": "55ab61604bb0dc9c",  # pad-in-branch, rewritten
    "cc4dcdf7ffd71367": "b7240dd4b34dc404",  # repeat-interleave
    "67eab4ef2f2a2c77": "1d1307e3ba087f84",  # repeat-interleave, rewritten
    "9902b36990d399ba": "d96c7426ded5b30d",  # scatter-reduce
    "f2d4617ddd791a38": "3c21fcd8f86015b8",  # scatter-reduce, rewritten
    "2352cabe374ced98": "370ee34e3293bf7b",  # slice-object
    "cd63242df1b036fa": "1bdf5e491a7f89fd",  # slice-object, rewritten
    "405113e475bd3c53": "d437dcd3ff23958c",  # slice-write
    "12c75069ab934951": "e51accd4c07a84ce",  # slice-write, rewritten
    "1413f82944ae5043": "1b9a582581cef798",  # sort-head
    "30b3aa4f24d393ae": "9e43332dd73f8fe1",  # sort-head, rewritten
    "9a8aa4baf9f76870": "55a908c9ea34ded4",  # split-heads
    "3a367a8de9d4d694": "8993df2d0ec0736a",  # split-heads, rewritten
    "cbd41bb104097da6": "ff66e7c4e80ac0e3",  # squeeze-all
    "f86ac8b4ec1a59df": "0e91ccf5cbfa97de",  # squeeze-all, rewritten
    "2c71fb96801b3324": "59db9f7bc0b6b9f4",  # tensor-remainder
    "4732064cd6ceb063": "fa0b1744b3827af1",  # tensor-remainder, rewritten
    "0882401365014bff": "60b590876bed6f97",  # tile
    "d407fbf0d793e718": "8561d289fedb9a5d",  # tile, rewritten
    "7d31590f359a4bdd": "95435e0da4370d62",  # volume-sample
    "311b5ac5826cf838": "ebb3baf1376da6e4",  # volume-sample, rewritten
    # Commit ad194cd hashed the syntax tree, with the names of locals.
    "14a9c799c68a32bb": "07d495dd89528ff8",  # adaptive-pool
    "9c311c614010fed5": "176edd4da635b566",  # adaptive-pool, rewritten
    "253749ea4e35d8b2": "de955569307793b7",  # adaptive-pool, rewritten
    "2daad763e2512194": "eb087a3b617c8538",  # adaptive-pool, rewritten
    "5a7acab0d8e38ff4": "ade3535d702a4b36",  # adaptive-pool, rewritten
    "5b0c1aa3993c03b2": "a7d2807113cfb7ef",  # advanced-index
    "56272fe2f6d5273b": "977163126ade28d2",  # advanced-index, rewritten
    "9f9c50fc1a1f6d0e": "c65b94e7044d1516",  # advanced-index, rewritten
    "a66d531b8a29902f": "63b49672075c51d7",  # advanced-index, rewritten
    "42aefbef694b4796": "59f0adf471d796e1",  # advanced-index, rewritten
    "8eccddb6495d263f": "c2ad2f0ff8800782",  # any-annotation
    "ac4cae9c3c013371": "e545b942c21560f7",  # any-annotation, rewritten
    "8138c48cd9610824": "830c9eccbaf3626a",  # atan2-zero
    "1602d3fe5acbfc97": "29c48a7c37f665ae",  # atan2-zero, rewritten
    "605c14d82b8c4052": "fea9188ce79a212a",  # atan2-zero, rewritten
    "8ed28a963b050a4a": "4fadbc2e8267bafb",  # atan2-zero, rewritten
    "62076d5da2eadaf7": "40047edec5e541e8",  # atan2-zero, rewritten
    "1371279824ab6e22": "d4e646956db33c62",  # attention
    "7b0816b1e87ebf85": "e9866c74b9b472eb",  # attention, rewritten
    "9471186d0b4f4c66": "e5b07acbb47d3990",  # attention, rewritten
    "8a24763f386c520e": "183cc206fba73f77",  # attention, rewritten
    "b2d4990ecf327b1f": "da1fdf0f4d8e7d0b",  # attention, rewritten
    "c34348f0e12342f2": "82f8e455550c4451",  # attention, rewritten
    "e9c2c8f1cfbbe4e9": "748365f5dd3cd4dc",  # attention, rewritten
    "77665e70281187d1": "9f1882257571b608",  # attention, rewritten
    "ddeb08e112e9fe21": "503f0c7deee0d0fd",  # attention, rewritten
    "39a8a51c99907ed4": "ae9069ee572b48b1",  # attention, rewritten
    "ac66aaec54341d4a": "1068eba675e72876",  # attention, rewritten
    "af670ea00d6cd068": "d092025b94970f15",  # attention, rewritten
    "ee4af8f8696cd586": "1c16ec010f740d36",  # attention, rewritten
    "fd4399e9acbd173e": "fb880b00127681f6",  # attention, rewritten
    "e09cfa08856aa92c": "48733f8aa0b15adc",  # attention, rewritten
    "5a52189f64236613": "4a3174f380766874",  # attention, rewritten
    "1383473361d4e3ab": "6e6f22ff1cb8fd26",  # attention-layer
    "934187f7fc82728f": "8092c6764236f446",  # attention-layer, rewritten
    "de38f91d99171531": "b8cb4f564026c673",  # attention-layer, rewritten
    "949b92bb464af09b": "f95d6c5f7ea900a3",  # attention-layer, rewritten
    "5c145d49fea2c71c": "4acbdf3393ec872b",  # attention-layer, rewritten
    "48c0e76b51b4e7fe": "c13da1d813ddbe48",  # batch-groups
    "d6ad68c819afce23": "dc7c2293bafab9e7",  # batch-groups, rewritten
    "1796d1a81ab84680": "c2dbea969306d3a1",  # batch-groups, rewritten
    "3f55bb918a6eed59": "890587c4ea77b2af",  # batch-groups, rewritten
    "fb3642dcf2873dc5": "967c1e584b54638c",  # batch-groups, rewritten
    "cc34eed3578ca78e": "0fabfabc2067ae54",  # batch-norm
    "95b491120966856b": "ba8510192960e11c",  # batch-norm, rewritten
    "312eceaf82d9c675": "fadf21320eb517eb",  # batch-norm, rewritten
    "bf4caf7b102af8ae": "30ff41514b5f9cb9",  # batch-norm, rewritten
    "c2e39b0bc7e62b27": "44ebb8cba0c9ebb7",  # batch-norm, rewritten
    "d44ede710dc891ef": "9487f10e09d1e341",  # batch-norm-layer
    "5cc09de415ff1b15": "920578c0f2f8e98e",  # batch-norm-layer, rewritten
    "fcec0adbdac750a6": "9c6c942386ccd9ea",  # batch-norm-layer, rewritten
    "06409f802d4edaf0": "74309c493c9b83dc",  # bool-arithmetic
    "cc4412d06bf07e44": "a671f6655097fcff",  # bool-arithmetic, rewritten
    "7b49861c54cd369c": "92df78daf6cbc303",  # bool-flag
    "9716d7d4fd513328": "c462ae5f445a0ee2",  # bool-flag, rewritten
    "a20af0eec0ed0e7c": "0d3c60ceb03a20dd",  # bool-flag, rewritten
    "eeec4e206a96a125": "cee3251dd8c479e7",  # bool-flag, rewritten
    "c2b8d689aef47fec": "9a6e00abde4deef6",  # bool-flag, rewritten
    "55a8282d0effbb1e": "233b88bb9c6a9457",  # bool-flag, rewritten
    "1192c8bfe5f27faf": "4b26b521dee49613",  # bool-flag, rewritten
    "641695eecee76c98": "971f1d778cecfd4f",  # bool-flag, rewritten
    "1b75e82c84f74cd5": "2f8fb6950b9b2b0e",  # bool-flag, rewritten
    "61476753f768053f": "c55bd0ab2856b3c4",  # branch-binding
    "17027f7c4388f7fd": "5559b9daf9dc4606",  # branch-binding, rewritten
    "c07d2c445a8d7f9a": "73871324c299a18f",  # byte-cast
    "9f1d8c541997d59c": "267861062c03467d",  # byte-cast, rewritten
    "7a0cd1808c141c3a": "a212d3f995d1019f",  # byte-cast, rewritten
    "b8bdcd7bcee4dcda": "c20b31e0ec11d2d9",  # causal-flag
    "933461160d66c22f": "e482689bbf298a00",  # causal-flag, rewritten
    "805d18f8cf3a4720": "855465f39e80a67e",  # causal-flag, rewritten
    "2d0c3b9e5e93efac": "8113a4de28dd841e",  # causal-flag, rewritten
    "81621b3186ebaafb": "3715edc9fd2d035c",  # causal-flag, rewritten
    "445b8f030ca9c892": "705ce12ce0d37e6c",  # causal-flag, rewritten
    "f7e4fba006148184": "14e7d43089476c05",  # causal-flag, rewritten
    "26b68ce9531c735a": "c2b4fce32ee5d607",  # causal-flag, rewritten
    "5ff5181d4bd13520": "042f0fd4f853adf3",  # causal-flag, rewritten
    "22a2b26072b9afdd": "40904e6fa9bdf515",  # causal-flag, rewritten
    "f24545ad714451c7": "2572e9fa808e33f7",  # causal-flag, rewritten
    "f273e24a13836516": "75dcc48807cae450",  # causal-flag, rewritten
    "35e9950a80a8072a": "8b9eb0f6c17826b3",  # causal-flag, rewritten
    "bd9861f398817d2e": "2f2b1dac8e6fd2c9",  # causal-flag, rewritten
    "90baee5e68843a57": "6b4fb10d8bb911fb",  # causal-flag, rewritten
    "bd2d68e5c723a050": "d8aadba2530f9a5c",  # causal-flag, rewritten
    "66c624b13870e252": "2269d44159337244",  # ceil-pool
    "22465e56155dd80e": "026191a35689596c",  # ceil-pool, rewritten
    "00659b4668e8911a": "bf8649d60d8bf32f",  # ceil-pool, rewritten
    "92dfffa18e349a4a": "8c8ba3237b7b70b6",  # ceil-pool, rewritten
    "c78c805f9d72a8cd": "6a8907799e9d9bec",  # ceil-pool, rewritten
    "8abe9b511c5704a6": "a8af3e0f1dfea561",  # chunk
    "ae6b230b9c54ac3a": "2cb73945ba741703",  # chunk, rewritten
    "8399343505b456d7": "95ef44701a0de0b7",  # chunk, rewritten
    "574b40135ff9958d": "5014aa58ac4bd41e",  # chunk, rewritten
    "ab9b04d6bed4b9a0": "bfe935246831e424",  # chunk, rewritten
    "3a4dcf7585c5fd4c": "fed2aaca4d085f31",  # complex-product
    "60fb22b88fe05549": "79a52c027f4d735a",  # complex-product, rewritten
    "a3326c4b1829610c": "eb89012891d7cf9c",  # constant-pad
    "2b8d65669092b77a": "37a6624323f02013",  # constant-pad, rewritten
    "780986df625a9065": "473ee0dc017fd279",  # constant-pad, rewritten
    "c7339811495a1764": "4b4c3642a1f40389",  # decomposed-operator
    "28a56c2d8cc06056": "f6c54dc5f8d0f9a7",  # decomposed-operator, rewritten
    "071d142e313439a3": "c225b84affccd157",  # decomposed-operator, rewritten
    "2752d062fb7abac0": "071b1214530fe92d",  # decomposed-operator, rewritten
    "8722984e245481d7": "51bb23e2d5c29b7e",  # decomposed-operator, rewritten
    "0c523997caac7c82": "243027ca96e1feb0",  # ellipsis-slice
    "1d4c3e51078ca516": "3f3b6212130be76b",  # ellipsis-slice, rewritten
    "0b72a2d3f41f2e7a": "16a498a509fa0783",  # empty-attention-row
    "ff4dbdfa45c42442": "1fdc281ba48ad03e",  # empty-attention-row, rewritten
    "c65f2540ff053d8e": "472c8756e81a10d2",  # empty-attention-row, rewritten
    "3a15c2049796ca40": "54c9c35a74a096a1",  # empty-attention-row, rewritten
    "dfc4367a0b8bc0d8": "ca714fa025b186d2",  # empty-attention-row, rewritten
    "bd79cb44c10f1621": "77f19d4a32d1ecc1",  # empty-attention-row, rewritten
    "c84f152758ef7c0c": "e7efbe1295d3c398",  # empty-attention-row, rewritten
    "29f66e5afe0c6e5e": "9acf2ee50ddcdd18",  # empty-attention-row, rewritten
    "5fa75aec526f283a": "141ee268e27caa73",  # empty-attention-row, rewritten
    "b56bb237c344e0c7": "3bb16e6514f053c9",  # empty-attention-row, rewritten
    "5c70390091914dfe": "dc0a5fe86520e542",  # empty-attention-row, rewritten
    "82bb1aca5ca88422": "db4eddcc86dce785",  # empty-attention-row, rewritten
    "f66ad4a2615582d1": "b9814805924702dc",  # empty-attention-row, rewritten
    "e83e1a32584b4459": "47544ac353992a88",  # empty-attention-row, rewritten
    "d174de4fe59de7ce": "55d8b9b6fbcf2685",  # empty-attention-row, rewritten
    "9a97b206c3a94990": "c1f675ed097d9aa2",  # empty-attention-row, rewritten
    "4bb17b9eb4416eef": "01f0d58d4b02c05d",  # empty-cat
    "7084789af1a68303": "8424ff86c3a37ee4",  # empty-cat, rewritten
    "f602a1a8f7555d86": "60b158bca5f513e0",  # factory-device
    "e1edf5bbd5eea4ea": "58afd6b4d4738b04",  # factory-device, rewritten
    "7bc5345643a0cf3b": "7887861b01fc0a6d",  # fixed-count
    "a0f73db9e55cf0b0": "ee833cb74219a752",  # fixed-count, rewritten
    "7c9c99bdbec192cc": "645446c0802d0881",  # fold
    "de2dec38a8942a6f": "d0edd84038fa3e44",  # fold, rewritten
    "c201cb051cf64899": "f2f1121f90a82e0e",  # fourier-transform
    "b9842ce89c7ac89a": "75aba6fc4dca00f5",  # fourier-transform, rewritten
    "79254823d74b551f": "f1765b9ef792d1de",  # fourier-transform, rewritten
    "1b7db4fcc39d0773": "3b871a86d2a4cf08",  # fourier-transform, rewritten
    "3cdf2ddf169696a9": "3f524654100bd46d",  # fourier-transform, rewritten
    "12d411b273889ff4": "db6dec99b411d208",  # fused-attention
    "3df5cdfe89ebbc6b": "5467434ff89c927b",  # fused-attention, rewritten
    "07e0c487df239504": "9407b65450fa51ea",  # fused-attention, rewritten
    "c8cbb16ca2630cea": "3134e839f74580a2",  # fused-attention, rewritten
    "05d86fa26359a9cf": "a0e7bbe234ea551e",  # fused-attention, rewritten
    "10aee54adfc27ba5": "009542cd3d6ae349",  # fused-attention, rewritten
    "91f50151bee73cc7": "7369f456579ec2ba",  # fused-attention, rewritten
    "7fe7cc9a07851913": "5668c80be00a5062",  # fused-attention, rewritten
    "f45a7eb2178cd9d6": "698c12212bcb0811",  # fused-attention, rewritten
    "143a0a9e16a9d1ba": "2eee825661dea115",  # fused-attention, rewritten
    "963e02d6b7e87e50": "f7f05b364b27f32b",  # fused-attention, rewritten
    "a990fae90afc1172": "7d3d8c43c98e2af7",  # fused-attention, rewritten
    "7ee854df67a8a5c3": "a4744240f0e7fa3f",  # fused-attention, rewritten
    "f73382cc0a44facc": "c1bbd5bdbb4cf3b7",  # fused-attention, rewritten
    "3437c677e54dca35": "aa82a119b1199229",  # fused-attention, rewritten
    "b79e5933980b2945": "5d1005f8bb18bf03",  # fused-attention, rewritten
    "7ff86cdcf751448d": "ce9b5333d3088f37",  # grid-sample
    "91a409c681c553c7": "4324d0e731848d5f",  # grid-sample, rewritten
    "21fa1dd1e6e6386a": "d0cf96c8ec899a53",  # grid-sample, rewritten
    "2800f5e62fb5e307": "189af14c937cf9eb",  # grouped-attention
    "eb8b96ea718505e9": "8ecc2a3017645494",  # grouped-attention, rewritten
    "2a07f06c06f449de": "ef1b99ac06daaa64",  # grouped-attention, rewritten
    "28940559be4f3025": "c7b8ef5dd545f864",  # grouped-attention, rewritten
    "1a85c0bb2604ea12": "e84f8ba9e934143f",  # grouped-attention, rewritten
    "83ef8e0bef58ab79": "c1d535c95f9d37e6",  # grouped-attention, rewritten
    "155f82aaa9aaf13a": "54bb6775ea32c84e",  # grouped-attention, rewritten
    "b5911067f2bbf2bc": "fb252526ca1d45bd",  # grouped-attention, rewritten
    "6b03dfaaee6d482a": "03735bdb8112b018",  # grouped-attention, rewritten
    "eab3bbd8cf683050": "1bc41b413623a7c9",  # grouped-attention, rewritten
    "46498c526df1bd1a": "118b7f541fe94170",  # grouped-attention, rewritten
    "db3b2d4d1a54676d": "b7c93b953f05ea7d",  # grouped-attention, rewritten
    "0b568d6e16ee42f5": "5ac697d63730a134",  # grouped-attention, rewritten
    "aaef4be7f8052a91": "b8bb306eee960d8a",  # grouped-attention, rewritten
    "410a51247dd0521d": "610a2e77926d33ed",  # grouped-attention, rewritten
    "a6e68376f0af5475": "6b5779ee036cfb18",  # grouped-attention, rewritten
    "f2b96de4e9e56586": "6ff1515b4284cf32",  # grouped-matmul
    "5aa3805d8c1e08ad": "1e6ed46af5f2160b",  # grouped-matmul, rewritten
    "1d4f8722bb975241": "4bfed19ddb8ca22a",  # grouped-matmul, rewritten
    "d387f5d7850f330a": "16bf55f589b9f676",  # grouped-matmul, rewritten
    "2349699fd35865ea": "4f8023a1f5b42941",  # grouped-matmul, rewritten
    "636e111e27190236": "76f809b82afc0536",  # half-constant
    "a3ac58380052570f": "658a423b06c69278",  # half-constant, rewritten
    "b38d82a5029b4ca2": "b842261c9bbd386b",  # half-constant, rewritten
    "43fb2b78ce238304": "04cf0d188746622a",  # half-constant, rewritten
    "14b5b28777e1f146": "f045590be8da2b45",  # half-constant, rewritten
    "fab2b91b8f506882": "563ae1caf36b1c23",  # half-constant, rewritten
    "e9ffc00869edf0af": "2c99170cd47406cf",  # half-constant, rewritten
    "a4a809a91a2f78ea": "c8d554ecbff4f326",  # half-constant, rewritten
    "9c972437dd7add60": "f3be060f7e049fc8",  # half-constant, rewritten
    "b21e27e89efc24a4": "ce9b2f74534bccde",  # half-cumsum
    "485264c631c4eff9": "921cde06b2b06a58",  # half-cumsum, rewritten
    "ab1929a3ca2179ea": "a7d5d50b3c22b383",  # half-cumsum, rewritten
    "2d8439576a142a55": "ad8bb366d25efc25",  # half-cumsum, rewritten
    "1456d01335d205b7": "498b5975fadbb0bb",  # half-cumsum, rewritten
    "173dc7592a1b7a0f": "d87b910d5c7461b9",  # half-cumsum, rewritten
    "22f34a61c8a984e9": "b09c730a0c008b75",  # half-cumsum, rewritten
    "a2435293e696cefc": "046ee590365f206d",  # half-cumsum, rewritten
    "c7b8ef3d564609be": "a739b5290102547a",  # half-cumsum, rewritten
    "f1deb565a4348464": "023b4f70162d6a14",  # half-epsilon
    "7dfb4ff6576689ec": "11e09918bcc9944f",  # half-epsilon, rewritten
    "78a7b61efb8df83f": "c6315c41a6c93329",  # half-epsilon, rewritten
    "d1db734ee48398e1": "cdde770feb6d568c",  # half-epsilon, rewritten
    "c2b960f3cbd45ccb": "efe6e06e94b6f601",  # half-epsilon, rewritten
    "f0c06a3ca661af95": "3888e4c0d6c0e37a",  # half-epsilon, rewritten
    "48924e1e5c51bdfc": "0ca41994c4f36774",  # half-epsilon, rewritten
    "babc28875034931b": "eaa7a644f367b01e",  # half-epsilon, rewritten
    "9414070e2d1dba05": "f69f3bb1f8d0c7ff",  # half-epsilon, rewritten
    "723f23fabc649fb2": "caea9bbb86fcc702",  # half-logits
    "9c3311bc25727013": "883749a77651b3a6",  # half-logits, rewritten
    "6eb30f1f33d166cf": "13b790941715952a",  # half-logits, rewritten
    "9764ea63d8bd9cfd": "901446332785b955",  # half-logits, rewritten
    "344fc0bd7bb89904": "d890fd5654ec8953",  # half-logits, rewritten
    "3c275340df9be2c6": "5b48c8e3263292a7",  # half-logits, rewritten
    "ef8ebb9cd88a6500": "7d81f8f37add8109",  # half-logits, rewritten
    "93a8efba5e44b178": "a1c57ffae6296e5a",  # half-logits, rewritten
    "cbf83f2095be4a89": "41e9b6c6f2b20b62",  # half-logits, rewritten
    "6cdeb9496959fd81": "96dfefc7ddb3cb89",  # half-norm
    "8595c27559b3df92": "6f70471b81d41fe2",  # half-norm, rewritten
    "041ccfa25126d5db": "678c374f40210a95",  # half-norm, rewritten
    "51a0e12a14b93c0d": "d5f3ded4c5a1eb38",  # half-norm, rewritten
    "3d4275ba5d7e7e1f": "7686093d9f4f656e",  # half-norm, rewritten
    "a53adbf6806a33e7": "9032dd1b1f956ac5",  # half-norm, rewritten
    "7709749fe14d50cc": "5709da0d5347e371",  # half-norm, rewritten
    "fc3b4c3a84189db9": "7682a1feb9d773bb",  # half-norm, rewritten
    "e2b6acfa903e3719": "ace388eb6e64a608",  # half-norm, rewritten
    "c3d80250dc7161d8": "7f1905acc94de01a",  # half-product
    "355048dd140bbb73": "93bd4e2e14d4549b",  # half-product, rewritten
    "7668269b0fdd6f7b": "b2c81cec5c3d2699",  # half-product, rewritten
    "773a672b22c389b5": "284ea02bd18fba4b",  # half-product, rewritten
    "477c48308a9f4e46": "d03802fed56c7068",  # half-product, rewritten
    "e928bd8760994c89": "6cffecc5b9665917",  # half-product, rewritten
    "0e5f74ffe85de921": "0836173080eae927",  # half-product, rewritten
    "c36bb423defa00d2": "8242364b0a1db9f7",  # half-product, rewritten
    "bdc97ba9fe0c51a5": "11a3cc9c6c6a98e4",  # half-product, rewritten
    "ff52cf3ff3b1cd2e": "37289ea64dde8d5c",  # half-squares
    "06f77ede075281f1": "b41fbbfd3f0339c9",  # half-squares, rewritten
    "5b1dbaffc526feaf": "9aef2c2ceee55a60",  # half-squares, rewritten
    "8dd8b11ccb421beb": "d5e6e61e5cece323",  # half-squares, rewritten
    "d15e329cb80d43da": "0e055b93d03bab39",  # half-squares, rewritten
    "7c39a870576e9b81": "1314f8fbaa77c0d1",  # half-squares, rewritten
    "3daa2a6622af3baf": "dcc5cce029e84fb3",  # half-squares, rewritten
    "7984e17df7609cb3": "8e3f3b12d5413273",  # half-squares, rewritten
    "87e1f93b76403ea7": "823456d2aa5c0be0",  # half-squares, rewritten
    "59746beb31079341": "7e076f8cf03f346b",  # high-rank
    "ecd9a6e7c9d29dbb": "361df74e3fb33242",  # high-rank, rewritten
    "27f92b79b5e20d22": "b3f0c953f771031b",  # index-add
    "3e46cb54e3072ef9": "725717d14b27f244",  # index-add, rewritten
    "da30c8e7febe3bfa": "1eb69a86abf6a686",  # index-add, rewritten
    "a455c73eb11c40c1": "a57811baddd02bdc",  # index-add, rewritten
    "97ffc4421772788c": "be66b1db81c3eb7a",  # index-add, rewritten
    "0ad5104f83dc6655": "6aabef3fa946c67e",  # index-write
    "06ba9ee41fbf48c7": "444d64e36dfe5c31",  # index-write, rewritten
    "f96a5646e3f31cb7": "3c49f78b0a304b05",  # index-write, rewritten
    "f7186091f3d7059d": "d56cf69ae366d019",  # inferred-axis
    "e4447b68306f2a39": "f743ce1c8bd32e3c",  # inferred-axis, rewritten
    "d670864a543c8ab2": "b9a2ac7d9cc1ba83",  # inferred-axis, rewritten
    "9329219965caec37": "30784059ca8080c8",  # inferred-axis, rewritten
    "74695b8f3a8d5494": "7335c3517a4ebafb",  # inferred-axis, rewritten
    "10c12dfe0a6efacd": "e07beffeeb38dc3c",  # int-clamp
    "104c8ea36b390350": "86d81c81156174a1",  # int-clamp, rewritten
    "d7e2a4cf11963ba9": "0ca9f72b160f2628",  # int-clamp, rewritten
    "f6c7e517fb6bbcd8": "56253084f9b59452",  # int-cumsum
    "2c250386706f2185": "6d2d38e1d84414e0",  # int-cumsum, rewritten
    "e2fed9bf883f31ee": "023713717ac4f83b",  # int-cumsum, rewritten
    "5514d4a6653456c5": "2b7230bb811142ee",  # int-float-arithmetic
    "568663d8b3e725a6": "4dadc50de4b9a6c8",  # int-float-arithmetic, rewritten
    "53f029d6b06728f5": "6663400707ff309e",  # int-remainder
    "a5a899bc8ff658e9": "ff2f1b1a7262f87a",  # int-remainder, rewritten
    "ccbe80a941bfb680": "d474f3b760c7e6cf",  # int-size
    "c271d2011c39b622": "496463ec6944a3f9",  # int-size, rewritten
    "7f62c3b20e151c51": "9c91c21b019fe8ad",  # int-tensor-float
    "9d6ee60073b49dfd": "bc8a8bc8065ec02f",  # int-tensor-float, rewritten
    "8c55f3e6a1938ba7": "cf3a5c7a6c252a4d",  # large-topk
    "a115d29cdad6fd5e": "8ce6b2669668f675",  # large-topk, rewritten
    "36bf9e09218a76b9": "558a23e4c4654696",  # large-topk, rewritten
    "7082911b79adbc58": "c94a63d3a2265feb",  # large-topk, rewritten
    "50b49b7d9dbc875b": "e4848bce982a11a9",  # large-topk, rewritten
    "279895cadeb3278d": "f0f4d7981eea1d18",  # len-size
    "203cddfb201d3743": "90a019bb16901b2a",  # len-size, rewritten
    "74d9e40081507c49": "17637224344a7580",  # mask-cumsum
    "dab6b102497d9f2e": "be48fcf11f74d8e0",  # mask-cumsum, rewritten
    "a3fe8fb72bbe54cc": "0d99f50b5e495844",  # mask-read
    "1080dff3a2ac2871": "16f8e47f44096433",  # mask-read, rewritten
    "9b6346ec10f27240": "c32e6029a8fbaadd",  # mask-read, rewritten
    "54182760e997d29f": "bf8817359e5f3a7c",  # mask-write
    "559ffa6b3515953b": "6666eb5489fad0c7",  # mask-write, rewritten
    "8ac3d25a3f074112": "8c36b8450a37985e",  # masked-rows
    "bc618f2aa78fde89": "b38b7474b163b650",  # masked-rows, rewritten
    "d0cd59d1b64ca9ae": "89ccf636924438a6",  # masked-rows, rewritten
    "03263a0047d52c14": "f93c91847b19ac2b",  # masked-rows, rewritten
    "f4da5591258cdca1": "3fcbc5185f9762a8",  # masked-rows, rewritten
    "17c3b0b0e2624402": "723a7e5969fdd8f9",  # matrix-inverse
    "43d336af20f86097": "84f9f6dedf81480a",  # matrix-inverse, rewritten
    "b6402b31ea69257e": "e7a18a2827947149",  # matrix-inverse, rewritten
    "5665be530820d0de": "580e5d2846f45861",  # module-index
    "1a78590d872a606b": "8a1208058c415696",  # module-index, rewritten
    "49ecd79b1661f94b": "69166426ccfe8b38",  # negative-pad
    "cfa323ef4ebace74": "dd239a6db1d2e365",  # negative-pad, rewritten
    "690a3ba287ad6e45": "c212d838696d17b7",  # nonzero-loop
    "170dad09f6ae65ca": "9e0430796d921c0e",  # nonzero-loop, rewritten
    "344f397c2219265f": "c962c645b27afc81",  # open-slice-write
    "7c781a7928c8bb45": "19937d48a43f448b",  # open-slice-write, rewritten
    "aa08d597a840cbdb": "cc3da3a1cb517568",  # pad-in-branch
    "9f2d8aa6ddf26333": "55ab61604bb0dc9c",  # pad-in-branch, rewritten
    "16bb108490e13420": "b7240dd4b34dc404",  # repeat-interleave
    "803ce4a61fb85ed1": "1d1307e3ba087f84",  # repeat-interleave, rewritten
    "f37777ba8dde4223": "d96c7426ded5b30d",  # scatter-reduce
    "04fc619034e20e2e": "2a8a43e224584552",  # scatter-reduce, rewritten
    "fb5d6514f405276b": "dc8c52605bfa963a",  # scatter-reduce, rewritten
    "a7d3fedb945d485b": "022dcb9490ec9e1d",  # scatter-reduce, rewritten
    "c6968b5690803a86": "e7ba2a29f550b5fe",  # scatter-reduce, rewritten
    "b39de86e3be53d88": "300d666afb03b25f",  # selected-rows
    "9eab0920c3963d01": "83ac0504f326c96b",  # selected-rows, rewritten
    "1a3f69ff533d9bad": "b8f28df9a684d678",  # selected-rows, rewritten
    "8f05a878d74dc6a3": "c9ec0f9d6bc15a8c",  # selected-rows, rewritten
    "6a681698a50f5652": "3788cd7cc62cfaee",  # selected-rows, rewritten
    "0313db9928d8d003": "378377bbd5c1850f",  # size-branch
    "bd6a9e2d50c50645": "3f21b1289c205f11",  # size-branch, rewritten
    "fd7b63adbfed19b6": "7d9246741aed21b4",  # size-crop
    "6af218427b00f357": "c1d55b9473f057bf",  # size-crop, rewritten
    "c74f62218d8aab8b": "130726b3dc6d16ba",  # size-range
    "69994e2cce8e3560": "b4ee0270ce3a96ca",  # size-range, rewritten
    "1d3578ec88af0da8": "eccdf0eaa37b8517",  # size-range, rewritten
    "61543988f43c1f77": "9eac614de451aab3",  # size-range, rewritten
    "b4b63b854a6fd04b": "78eb7960a1b32136",  # size-range, rewritten
    "4b4491e147c9e2fd": "1f78a8e6756384d1",  # size-repeat
    "baf267ec739db997": "499b5b155ba2b4b5",  # size-repeat, rewritten
    "39e96a2e2c58e15a": "39c10c271e8103ca",  # size-resize
    "799812bfff781a57": "71c6d5f81fad7698",  # size-resize, rewritten
    "d4f8aca0038f4e66": "6050ee7d4ba3bc52",  # size-resize, rewritten
    "e278c5faf4e3d5fd": "896d1cb118549638",  # size-scale
    "1bf8b05f710f01ad": "631e15a161c5bdce",  # size-scale, rewritten
    "7a6311fdb7f2ca76": "91cd30f84076ed18",  # size-scale, rewritten
    "092c1b82f70bc093": "f7879c0c7b9f263f",  # size-scale, rewritten
    "806a207aeeefd10a": "14dcb1f6ba19bbfa",  # size-scale, rewritten
    "0dd9263d27ccf8de": "10c5220207b6024f",  # size-split
    "d60fb2668c7d8cd1": "ce8c69e9c3c1bb58",  # size-split, rewritten
    "613d205c3e6a72f5": "4a9c8df58192124d",  # size-split, rewritten
    "df1b4ab47c91afcd": "a3265ee92a5d0751",  # size-split, rewritten
    "0d708b7e00543a59": "e8dc12768c6c3c5f",  # size-split, rewritten
    "c4b4b34df61c2fc1": "3b11f27f2c9f00b8",  # size-tail
    "398d4a91c8580b38": "29517d363d6daca6",  # size-tail, rewritten
    "d40484bf04ac96b6": "022d20f9f4da89fa",  # size-tail, rewritten
    "cbb5a119abe5ed7c": "2c3fb9826fffdcbd",  # size-tensor
    "5c8d82da81910349": "eb071f80f26648d3",  # size-tensor, rewritten
    "b309f7103977661c": "dc3069ad9e9e36cd",  # size-tensor, rewritten
    "ee6142f46d0889bb": "cd2c68eeccd85df8",  # size-tensor, rewritten
    "da475b34accb4a13": "2e0af1cd8ba28061",  # size-tensor, rewritten
    "6861caa6b58a3391": "ac7a97bd66a7b52f",  # size-unflatten
    "9358558306fccd49": "27a94a76d5b2bcb7",  # size-unflatten, rewritten
    "17e1325ead3cd254": "aa8494310200badd",  # size-unflatten, rewritten
    "93fb30f2cac6fb4b": "988020b55d568e90",  # skipped-branch
    "1cf7ffe233741738": "8111091467fdb966",  # skipped-branch, rewritten
    "c570e7d717995813": "370ee34e3293bf7b",  # slice-object
    "ad7b4c2e41a3432b": "1bdf5e491a7f89fd",  # slice-object, rewritten
    "1c49cf781aad677d": "d437dcd3ff23958c",  # slice-write
    "8a2a13f1122d8c11": "e0d7276dd4e11126",  # slice-write, rewritten
    "1fae26b46312238f": "dc97bc002197b89c",  # slice-write, rewritten
    "863dfb017d4e2dcb": "e53ee78d95bfdeeb",  # sort-axis
    "60b5c4e42f941497": "9ba4b65bcbd26a4f",  # sort-axis, rewritten
    "9073c3a8c36459ef": "a3ff238fdab7bcb4",  # sort-axis, rewritten
    "425da0cbd6a89b74": "1b9a582581cef798",  # sort-head
    "079394f2f1645b1a": "6805662450184ee5",  # sort-head, rewritten
    "46b60c3729eeeb47": "55a908c9ea34ded4",  # split-heads
    "141a27d85a644fcf": "4ecd5ac2326cd156",  # split-heads, rewritten
    "ba4466e90d786ea3": "5c898edecab9cfaa",  # split-heads, rewritten
    "bb8d5d7c0bde72de": "ff66e7c4e80ac0e3",  # squeeze-all
    "3c6e4226fa22dc21": "daf23bff02f93db2",  # squeeze-all, rewritten
    "a2557ae9d60877a1": "cb03d37e137aa6d5",  # squeeze-all, rewritten
    "ba1da1f80989756d": "331aa69405d5d21a",  # squeeze-all, rewritten
    "fe01927033b6a873": "ef4b4c2f17c71c7d",  # squeeze-all, rewritten
    "190a7523bf70bedd": "12eb4eeb6d423e04",  # taken-branch
    "5c378d7b15b125dc": "393c8a7766392b06",  # taken-branch, rewritten
    "e586ddfb4fb731a0": "59db9f7bc0b6b9f4",  # tensor-remainder
    "fd8fc6ecae5ccf8a": "af60c91ffd76cee3",  # tensor-remainder, rewritten
    "209779a5f5773c54": "598e968902d46f2c",  # tensor-remainder, rewritten
    "3103a4fa3f4c1f87": "60b590876bed6f97",  # tile
    "90eb1c3bf97cab1f": "aa14086f6d8b6ff4",  # tile, rewritten
    "6674c2959119f983": "b88fdda261aada17",  # tile, rewritten
    "c36c6ee91c1cbe02": "00a75999a70977cf",  # tile, rewritten
    "605ff6cc751222fd": "f436635fc63ac001",  # tile, rewritten
    "3b3f6dabea28ffac": "ab99ff71c43cf0d9",  # unique-inverse
    "c1c1e45c100ab397": "e4f3b9e185b746f5",  # unique-inverse, rewritten
    "7ff9929740d5780e": "687a41749f24b990",  # unique-inverse, rewritten
    "bebb7d4702fbe559": "c70fbf579879cc26",  # unique-inverse, rewritten
    "97becba4699bc282": "572eff0ea482d584",  # unique-inverse, rewritten
    "28ad9e3f16011db0": "f6f40ec592f7433b",  # unsupported-layer
    "a327aa321ca4a1ea": "1efac406af785ca2",  # unsupported-layer, rewritten
    "709daec846a7988d": "8a1745cfe12f806a",  # unsupported-layer, rewritten
    "433a497271aa6304": "9dd61857eac70627",  # unsupported-layer, rewritten
    "ec0ab0bcf463b4b7": "48211c20e205953e",  # unsupported-layer, rewritten
    "f3617b0638f511dd": "9ebff8e40cf862fb",  # unsupported-operator
    "d9df228d25f07610": "ad9bde0c4ca0710b",  # unsupported-operator, rewritten
    "2f046e645feb9f5d": "56c8e3069bc421a3",  # unsupported-operator, rewritten
    "57cf824c42b86419": "a635f03af21575d0",  # unsupported-operator, rewritten
    "dac34e1e9287b190": "60c5e443d7f7af2b",  # unsupported-operator, rewritten
    "2d7b79c55660acc2": "7d65d42afb6b57a3",  # unsupported-varying
    "851df168bc39227e": "a159982aab77ab70",  # unsupported-varying, rewritten
    "98b5bb24472e3ca2": "6813f80a5be14009",  # unsupported-varying, rewritten
    "a2ae8243c783bcd2": "11a00e7f78e15eed",  # unsupported-varying, rewritten
    "c06fad9e4a203cd8": "751a3dc47e0ef557",  # unsupported-varying, rewritten
    "288377bb7c9ea5ca": "0aaeb1be47e6d2f1",  # value-branch
    "854b195a59cffdcf": "3d3596723bc4050c",  # value-branch, rewritten
    "9eaa2dd9436131fd": "3550a0842bd40ddd",  # value-check
    "fa13cf0c062789c8": "28ed963114493611",  # value-check, rewritten
    "0b79833a60b3ec61": "d9b2294aa57a77ae",  # value-size
    "dd52efb27e032949": "5a9e580395b2dc6a",  # value-size, rewritten
    "bfd5129a0b50122c": "49f97b4a807906f0",  # value-slice
    "8fb492098bdc0d00": "f2971b462e9c4a08",  # value-slice, rewritten
    "34698253934cf566": "711b5bf323328771",  # varying-attention-layer
    "40bfa2595adf81fc": "71e4df237ed58428",  # varying-attention-layer, rewritten
    "29528e0cc8dbc4fa": "819a7a25ea98bdca",  # varying-attention-layer, rewritten
    "43236ee502d1993a": "8f2ca6c41e888e9c",  # varying-attention-layer, rewritten
    "88ac934f3db38320": "e6b01cadf98b8df8",  # varying-attention-layer, rewritten
    "b82cd1b1417f234b": "02ed941eddb1b305",  # varying-batch-norm
    "1a7bc0b167a611ce": "65c21a19d30b7049",  # varying-batch-norm, rewritten
    "58a80ed72135c319": "4179312da21b568f",  # varying-batch-norm, rewritten
    "beb1ba509b1640fb": "666a33568d0693e0",  # varying-scatter
    "e2c8106358c35e52": "07f8ed5b3da6d458",  # varying-scatter, rewritten
    "f874a331e1a3f1fb": "23550ad7c5189426",  # varying-scatter, rewritten
    "60f4f8e44738de13": "972806eb0e46950c",  # varying-scatter, rewritten
    "8095b7a264f1c050": "3b60774e421058a1",  # varying-scatter, rewritten
    "ce1db7ce4b77b082": "95435e0da4370d62",  # volume-sample
    "05507b9a90a2aa8f": "79be16fee3388028",  # volume-sample, rewritten
    "2f25dd61e432db33": "3785e9707c5255db",  # weight-type-as
    "2c7a08bb30b6e527": "6605e845d4582e00",  # weight-type-as, rewritten
}
