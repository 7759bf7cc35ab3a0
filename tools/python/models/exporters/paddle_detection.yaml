# The architectures of paddle_detection.py, in PaddleDetection's own terms.
# `spreads` and `unused` inputs are that script's.
mask_rcnn:
  architecture: MaskRCNN
  spreads: {branch2c: 0.3, rpn_rois_delta: 0.2, bbox_score: 1.5}
  num_classes: 80
  MaskRCNN: {backbone: ResNet, neck: FPN, rpn_head: RPNHead, bbox_head: BBoxHead, mask_head: MaskHead,
             bbox_post_process: BBoxPostProcess, mask_post_process: MaskPostProcess}
  ResNet: {depth: 50, norm_type: bn, return_idx: [0, 1, 2, 3]}
  FPN: {out_channel: 256}
  RPNHead:
    anchor_generator: {aspect_ratios: [0.5, 1.0, 2.0], anchor_sizes: [[32], [64], [128], [256], [512]],
                       strides: [4, 8, 16, 32, 64]}
    test_proposal: {min_size: 0.0, nms_thresh: 0.7, pre_nms_top_n: 1000, post_nms_top_n: 1000}
  BBoxHead: {head: TwoFCHead, bbox_assigner: BBoxAssigner, roi_extractor: {resolution: 7, sampling_ratio: 0, aligned: true}}
  TwoFCHead: {out_channel: 1024}
  BBoxPostProcess: {decode: RCNNBox, nms: {name: MultiClassNMS, keep_top_k: 100, score_threshold: 0.05, nms_threshold: 0.5}}
  MaskHead: {head: MaskFeat, roi_extractor: {resolution: 14, sampling_ratio: 0, aligned: true}, share_bbox_feat: false}
  MaskFeat: {num_convs: 4, out_channel: 256}
  MaskPostProcess: {binary_thresh: 0.5}

yolov3:
  architecture: YOLOv3
  spreads: {yolo_output: 0.5}
  num_classes: 20
  YOLOv3: {backbone: MobileNet, neck: YOLOv3FPN, yolo_head: YOLOv3Head, post_process: BBoxPostProcess}
  MobileNet: {scale: 0.25, feature_maps: [4, 6, 13]}
  BBoxPostProcess:
    decode: {name: YOLOBox, conf_thresh: 0.5, downsample_ratio: 32}
    nms: {name: MultiClassNMS, keep_top_k: 30, score_threshold: 0.3, nms_threshold: 0.45, nms_top_k: 100}

ppyolo:
  architecture: YOLOv3
  spreads: {branch2c: 0.3, yolo_output: 0.5, conv_offset: 0.5}
  num_classes: 20
  YOLOv3: {backbone: ResNet, neck: PPYOLOFPN, yolo_head: YOLOv3Head, post_process: BBoxPostProcess}
  ResNet: {depth: 18, variant: d, return_idx: [1, 2, 3], dcn_v2_stages: [3]}
  PPYOLOFPN: {coord_conv: true, spp: true, conv_block_num: 2}
  YOLOv3Head: {iou_aware: true, iou_aware_factor: 0.4}
  BBoxPostProcess:
    decode: {name: YOLOBox, conf_thresh: 0.5, downsample_ratio: 32, scale_x_y: 1.05}
    nms: {name: MatrixNMS, keep_top_k: 30, score_threshold: 0.3, post_threshold: 0.2, nms_top_k: -1, background_label: -1}

ppyoloe:
  architecture: PPYOLOE
  eval_size: [320, 320]
  unused: [im_shape]
  num_classes: 20
  depth_mult: 0.33
  width_mult: 0.5
  PPYOLOE: {backbone: CSPResNet, neck: CustomCSPPAN, yolo_head: PPYOLOEHead, post_process: ~}
  CSPResNet: {layers: [3, 6, 6, 3], channels: [64, 128, 256, 512, 1024], return_idx: [1, 2, 3], use_large_stem: true}
  CustomCSPPAN: {out_channels: [768, 384, 192], stage_num: 1, block_num: 3, act: swish, spp: true}
  PPYOLOEHead:
    fpn_strides: [32, 16, 8]
    nms: {name: MultiClassNMS, nms_top_k: 1000, keep_top_k: 30, score_threshold: 0.01, nms_threshold: 0.7}

picodet:
  architecture: PicoDet
  spreads: {head.cls_align: 0.2, head.head_cls: 0.5}
  eval_size: [320, 320]
  unused: [im_shape]
  num_classes: 20
  PicoDet: {backbone: LCNet, neck: LCPAN, head: PicoHeadV2}
  LCNet: {scale: 0.75, feature_maps: [3, 4, 5]}
  LCPAN: {out_channels: 96, use_depthwise: true, num_features: 4}
  PicoHeadV2:
    conv_feat: {name: PicoFeat, feat_in: 96, feat_out: 96, num_convs: 2, num_fpn_stride: 4, share_cls_reg: true, use_se: true}
    fpn_stride: [8, 16, 32, 64]
    feat_in_chan: 96
    loss_class: VarifocalLoss
    static_assigner: {name: ATSSAssigner}
    assigner: {name: TaskAlignedAssigner}
    reg_max: 7
    cell_offset: 0.5
    nms: {name: MultiClassNMS, nms_top_k: 1000, keep_top_k: 30, score_threshold: 0.025, nms_threshold: 0.6}

ssd:
  architecture: SSD
  eval_size: [300, 300]
  num_classes: 20
  SSD: {backbone: MobileNet, ssd_head: SSDHead, post_process: BBoxPostProcess}
  MobileNet: {scale: 1, extra_block_filters: [[256, 512], [128, 256], [128, 256], [64, 128]],
              with_extra_blocks: true, feature_maps: [11, 13, 14, 15, 16, 17]}
  SSDHead:
    kernel_size: 1
    padding: 0
    anchor_generator:
      steps: [0, 0, 0, 0, 0, 0]
      aspect_ratios: [[2.0], [2.0, 3.0], [2.0, 3.0], [2.0, 3.0], [2.0, 3.0], [2.0, 3.0]]
      min_sizes: [60.0, 105.0, 150.0, 195.0, 240.0, 285.0]
      max_sizes: [[], 150.0, 195.0, 240.0, 285.0, 300.0]
      flip: true
  BBoxPostProcess:
    decode: {name: SSDBox}
    nms: {name: MultiClassNMS, keep_top_k: 30, score_threshold: 0.01, nms_threshold: 0.45, nms_top_k: 400}
