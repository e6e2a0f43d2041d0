-- tests/warehouse/released.py as format 1 stores it, with half a row in `odd` on the last date. Never regenerate this file.
/*!50001 CREATE VIEW `dim_user` AS SELECT
 NULL AS `user_id`,
 NULL AS `ds`,
 NULL AS `email`,
 NULL AS `region` */;
CREATE TABLE `dim_user__u_40f155bb` (
  `ds` date NOT NULL,
  `user_id` bigint(20) DEFAULT NULL,
  `email` text DEFAULT NULL,
  `region` text DEFAULT NULL,
  KEY `ds` (`ds`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `dim_user__u_40f155bb` VALUES
('2026-03-01',1,'a@example.com','north'),
('2026-03-01',2,'b@example.com','南'),
('2026-03-01',3,NULL,NULL),
('2026-03-02',1,'a@example.com','north'),
('2026-03-02',2,'b@example.com','南'),
('2026-03-02',3,NULL,NULL),
('2026-03-03',1,'a@example.com','north'),
('2026-03-03',2,'b@example.com','南'),
('2026-03-03',3,NULL,NULL);
/*!50001 CREATE VIEW `dws_user` AS SELECT
 NULL AS `user_id`,
 NULL AS `ds`,
 NULL AS `orders_1d`,
 NULL AS `app_orders_2d`,
 NULL AS `pay_3d`,
 NULL AS `app_pay_3d`,
 NULL AS `app_regions_4d`,
 NULL AS `pay_5d` */;
CREATE TABLE `dws_user__fct_order_1d_8a212c47` (
  `ds` date NOT NULL,
  `user_id` bigint(20) DEFAULT NULL,
  `orders_1d` bigint(20) DEFAULT NULL,
  KEY `ds` (`ds`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `dws_user__fct_order_1d_8a212c47` VALUES
('2026-03-01',NULL,1),
('2026-03-01',1,1),
('2026-03-01',2,1),
('2026-03-02',1,1),
('2026-03-02',3,1),
('2026-03-03',NULL,1),
('2026-03-03',1,1),
('2026-03-03',9,1);
CREATE TABLE `dws_user__fct_order_2d_52881e88` (
  `ds` date NOT NULL,
  `user_id` bigint(20) DEFAULT NULL,
  `app_orders_2d` bigint(20) DEFAULT NULL,
  KEY `ds` (`ds`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `dws_user__fct_order_2d_52881e88` VALUES
('2026-03-01',NULL,1),
('2026-03-01',1,1),
('2026-03-01',2,0),
('2026-03-02',NULL,1),
('2026-03-02',1,1),
('2026-03-02',2,0),
('2026-03-02',3,1),
('2026-03-03',NULL,0),
('2026-03-03',1,1),
('2026-03-03',3,1),
('2026-03-03',9,1);
CREATE TABLE `dws_user__fct_order_3d_bbce6e84` (
  `ds` date NOT NULL,
  `user_id` bigint(20) DEFAULT NULL,
  `pay_3d` double DEFAULT NULL,
  `app_pay_3d` double DEFAULT NULL,
  KEY `ds` (`ds`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `dws_user__fct_order_3d_bbce6e84` VALUES
('2026-03-01',NULL,30,30),
('2026-03-01',1,10.25,10.25),
('2026-03-01',2,20,NULL),
('2026-03-02',NULL,30,30),
('2026-03-02',1,10.25,10.25),
('2026-03-02',2,20,NULL),
('2026-03-02',3,50.25,50.25),
('2026-03-03',NULL,100,30),
('2026-03-03',1,70.25,70.25),
('2026-03-03',2,20,NULL),
('2026-03-03',3,50.25,50.25),
('2026-03-03',9,NULL,NULL);
CREATE TABLE `dws_user__fct_order_4d_2e9706f8` (
  `ds` date NOT NULL,
  `user_id` bigint(20) DEFAULT NULL,
  `app_regions_4d` bigint(20) DEFAULT NULL,
  KEY `ds` (`ds`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `dws_user__fct_order_4d_2e9706f8` VALUES
('2026-03-01',NULL,0),
('2026-03-01',1,1),
('2026-03-01',2,0),
('2026-03-02',NULL,0),
('2026-03-02',1,1),
('2026-03-02',2,0),
('2026-03-02',3,0),
('2026-03-03',NULL,0),
('2026-03-03',1,1),
('2026-03-03',2,0),
('2026-03-03',3,0),
('2026-03-03',9,0);
CREATE TABLE `dws_user__fct_order_5d_98344488` (
  `ds` date NOT NULL,
  `user_id` bigint(20) DEFAULT NULL,
  `pay_5d` double DEFAULT NULL,
  KEY `ds` (`ds`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `dws_user__fct_order_5d_98344488` VALUES
('2026-03-01',NULL,30),
('2026-03-01',1,10.25),
('2026-03-01',2,20),
('2026-03-02',NULL,30),
('2026-03-02',1,10.25),
('2026-03-02',2,20),
('2026-03-02',3,50.25),
('2026-03-03',NULL,100),
('2026-03-03',1,70.25),
('2026-03-03',2,20),
('2026-03-03',3,50.25),
('2026-03-03',9,NULL);
/*!50001 CREATE VIEW `fct_order` AS SELECT
 NULL AS `order_id`,
 NULL AS `ds`,
 NULL AS `user_id`,
 NULL AS `channel`,
 NULL AS `amount`,
 NULL AS `fee`,
 NULL AS `region` */;
CREATE TABLE `fct_order__o_ee958e16` (
  `ds` date NOT NULL,
  `order_id` bigint(20) DEFAULT NULL,
  `user_id` bigint(20) DEFAULT NULL,
  `channel` text DEFAULT NULL,
  KEY `ds` (`ds`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `fct_order__o_ee958e16` VALUES
('2026-03-01',1,1,'app'),
('2026-03-01',2,2,'web'),
('2026-03-01',3,NULL,'app'),
('2026-03-02',4,1,'web'),
('2026-03-02',5,3,'app'),
('2026-03-03',6,1,'app'),
('2026-03-03',7,NULL,NULL),
('2026-03-03',NULL,9,'app');
CREATE TABLE `fct_order__o_p_9f2eecb5` (
  `ds` date NOT NULL,
  `order_id` bigint(20) DEFAULT NULL,
  `amount` double DEFAULT NULL,
  `fee` double DEFAULT NULL,
  KEY `ds` (`ds`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `fct_order__o_p_9f2eecb5` VALUES
('2026-03-01',1,10.25,1),
('2026-03-01',2,20,2),
('2026-03-01',3,30,3),
('2026-03-02',5,50.25,5),
('2026-03-02',4,NULL,NULL),
('2026-03-03',6,60,6),
('2026-03-03',7,70,7),
('2026-03-03',NULL,NULL,NULL);
CREATE TABLE `fct_order__o_u_657d3e66` (
  `ds` date NOT NULL,
  `order_id` bigint(20) DEFAULT NULL,
  `region` text DEFAULT NULL,
  KEY `ds` (`ds`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `fct_order__o_u_657d3e66` VALUES
('2026-03-01',1,'north'),
('2026-03-01',2,'南'),
('2026-03-01',3,NULL),
('2026-03-02',4,'north'),
('2026-03-02',5,NULL),
('2026-03-03',6,'north'),
('2026-03-03',7,NULL),
('2026-03-03',NULL,NULL);
CREATE TABLE `jm_fields` (
  `table_name` varchar(63) NOT NULL,
  `ds` date NOT NULL,
  `field_name` varchar(63) NOT NULL,
  `format` int(11) NOT NULL,
  `physical` varchar(63) NOT NULL,
  `stamp` text NOT NULL,
  `token` varchar(32) NOT NULL,
  `inputs` varchar(32) NOT NULL,
  `written_at` varchar(32) NOT NULL,
  PRIMARY KEY (`table_name`,`ds`,`field_name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `jm_fields` VALUES
('dim_user','2026-03-01','email',1,'dim_user__u_40f155bb','{\"logic\": \"3785e3de2e220675\", \"frame\": \"72430b9ff9d2b543\", \"tables\": {\"u\": \"2f7443f611c6cc87\"}, \"metric\": \"\", \"filter\": \"\"}','f66bbf92b927457a9539c5fea2adc17d','cf1cbb66a638b486','2027-01-01T22:35:42+00:00'),
('dim_user','2026-03-01','region',1,'dim_user__u_40f155bb','{\"logic\": \"5edc9f985a6fd4a2\", \"frame\": \"72430b9ff9d2b543\", \"tables\": {\"u\": \"2f7443f611c6cc87\"}, \"metric\": \"\", \"filter\": \"\"}','f66bbf92b927457a9539c5fea2adc17d','cf1cbb66a638b486','2027-01-01T22:35:42+00:00'),
('dim_user','2026-03-02','email',1,'dim_user__u_40f155bb','{\"logic\": \"3785e3de2e220675\", \"frame\": \"72430b9ff9d2b543\", \"tables\": {\"u\": \"2f7443f611c6cc87\"}, \"metric\": \"\", \"filter\": \"\"}','a992ac083cdd4491bf213b2beed5d62c','cf1cbb66a638b486','2027-01-01T22:35:42+00:00'),
('dim_user','2026-03-02','region',1,'dim_user__u_40f155bb','{\"logic\": \"5edc9f985a6fd4a2\", \"frame\": \"72430b9ff9d2b543\", \"tables\": {\"u\": \"2f7443f611c6cc87\"}, \"metric\": \"\", \"filter\": \"\"}','a992ac083cdd4491bf213b2beed5d62c','cf1cbb66a638b486','2027-01-01T22:35:42+00:00'),
('dim_user','2026-03-03','email',1,'dim_user__u_40f155bb','{\"logic\": \"3785e3de2e220675\", \"frame\": \"72430b9ff9d2b543\", \"tables\": {\"u\": \"2f7443f611c6cc87\"}, \"metric\": \"\", \"filter\": \"\"}','c4683d1fe54942009b1632c4b2f8d686','cf1cbb66a638b486','2027-01-01T22:35:42+00:00'),
('dim_user','2026-03-03','region',1,'dim_user__u_40f155bb','{\"logic\": \"5edc9f985a6fd4a2\", \"frame\": \"72430b9ff9d2b543\", \"tables\": {\"u\": \"2f7443f611c6cc87\"}, \"metric\": \"\", \"filter\": \"\"}','c4683d1fe54942009b1632c4b2f8d686','cf1cbb66a638b486','2027-01-01T22:35:42+00:00'),
('dws_user','2026-03-01','app_orders_2d',1,'dws_user__fct_order_2d_52881e88','{\"logic\": \"7534479eeb42c812\", \"frame\": \"164f89d7f59cdee0\", \"tables\": {\"orders\": \"a57c1f220e28e782\"}, \"metric\": \"orders:cf5a500de0e8e782\", \"filter\": \"app:609af47c751b995e\"}','c707c8b7bf2f4893ad84713a584c317e','7d1496f1a54088ae','2027-01-01T22:35:42+00:00'),
('dws_user','2026-03-01','app_pay_3d',1,'dws_user__fct_order_3d_bbce6e84','{\"logic\": \"84e1d4af8f970751\", \"frame\": \"164f89d7f59cdee0\", \"tables\": {\"pay\": \"a57c1f220e28e782\"}, \"metric\": \"pay:46bc5aaf589b6847\", \"filter\": \"app:609af47c751b995e\"}','20e267c68c2d410b97f989c7c42cc289','0a0b7383ff525d6b','2027-01-01T22:35:42+00:00'),
('dws_user','2026-03-01','app_regions_4d',1,'dws_user__fct_order_4d_2e9706f8','{\"logic\": \"ead31d8cc733dae8\", \"frame\": \"164f89d7f59cdee0\", \"tables\": {\"regions\": \"a57c1f220e28e782\"}, \"metric\": \"regions:1fe9600d5c997b7f\", \"filter\": \"app:609af47c751b995e\"}','c3edd334542e4548b848b4d3e1c788d2','d75ae13175c61ce4','2027-01-01T22:35:42+00:00'),
('dws_user','2026-03-01','orders_1d',1,'dws_user__fct_order_1d_8a212c47','{\"logic\": \"3bb573842b7c1136\", \"frame\": \"164f89d7f59cdee0\", \"tables\": {\"orders\": \"a57c1f220e28e782\"}, \"metric\": \"orders:cf5a500de0e8e782\", \"filter\": \"\"}','692efcc8b7e34bfd87eb5cf69e2c6d7a','8fdf2c35da9b2cec','2027-01-01T22:35:42+00:00'),
('dws_user','2026-03-01','pay_3d',1,'dws_user__fct_order_3d_bbce6e84','{\"logic\": \"ce0547510fdf7c77\", \"frame\": \"164f89d7f59cdee0\", \"tables\": {\"pay\": \"a57c1f220e28e782\"}, \"metric\": \"pay:46bc5aaf589b6847\", \"filter\": \"\"}','20e267c68c2d410b97f989c7c42cc289','47046f44872a15d5','2027-01-01T22:35:42+00:00'),
('dws_user','2026-03-01','pay_5d',1,'dws_user__fct_order_5d_98344488','{\"logic\": \"46e98e97b1ab4fd5\", \"frame\": \"164f89d7f59cdee0\", \"tables\": {\"pay\": \"a57c1f220e28e782\"}, \"metric\": \"pay:46bc5aaf589b6847\", \"filter\": \"\"}','ec9ca2a4daf244e8bdac83551d83814b','47046f44872a15d5','2027-01-01T22:35:42+00:00'),
('dws_user','2026-03-02','app_orders_2d',1,'dws_user__fct_order_2d_52881e88','{\"logic\": \"7534479eeb42c812\", \"frame\": \"164f89d7f59cdee0\", \"tables\": {\"orders\": \"a57c1f220e28e782\"}, \"metric\": \"orders:cf5a500de0e8e782\", \"filter\": \"app:609af47c751b995e\"}','546b86bdbacb4cf0873d630c7c666cb2','8f7e0b4a155daa97','2027-01-01T22:35:42+00:00'),
('dws_user','2026-03-02','app_pay_3d',1,'dws_user__fct_order_3d_bbce6e84','{\"logic\": \"84e1d4af8f970751\", \"frame\": \"164f89d7f59cdee0\", \"tables\": {\"pay\": \"a57c1f220e28e782\"}, \"metric\": \"pay:46bc5aaf589b6847\", \"filter\": \"app:609af47c751b995e\"}','fcf3641f104d4231989228c57842a424','3f7e7bf475ba2f76','2027-01-01T22:35:42+00:00'),
('dws_user','2026-03-02','app_regions_4d',1,'dws_user__fct_order_4d_2e9706f8','{\"logic\": \"ead31d8cc733dae8\", \"frame\": \"164f89d7f59cdee0\", \"tables\": {\"regions\": \"a57c1f220e28e782\"}, \"metric\": \"regions:1fe9600d5c997b7f\", \"filter\": \"app:609af47c751b995e\"}','e7748560d38e4d2e94529e4eb7409a82','585c844979f602dd','2027-01-01T22:35:42+00:00'),
('dws_user','2026-03-02','orders_1d',1,'dws_user__fct_order_1d_8a212c47','{\"logic\": \"3bb573842b7c1136\", \"frame\": \"164f89d7f59cdee0\", \"tables\": {\"orders\": \"a57c1f220e28e782\"}, \"metric\": \"orders:cf5a500de0e8e782\", \"filter\": \"\"}','0189eb347b3a4e3bbd3560286a069267','d6d1b48d95c816d4','2027-01-01T22:35:42+00:00'),
('dws_user','2026-03-02','pay_3d',1,'dws_user__fct_order_3d_bbce6e84','{\"logic\": \"ce0547510fdf7c77\", \"frame\": \"164f89d7f59cdee0\", \"tables\": {\"pay\": \"a57c1f220e28e782\"}, \"metric\": \"pay:46bc5aaf589b6847\", \"filter\": \"\"}','fcf3641f104d4231989228c57842a424','55b4eab250dc9048','2027-01-01T22:35:42+00:00'),
('dws_user','2026-03-02','pay_5d',1,'dws_user__fct_order_5d_98344488','{\"logic\": \"46e98e97b1ab4fd5\", \"frame\": \"164f89d7f59cdee0\", \"tables\": {\"pay\": \"a57c1f220e28e782\"}, \"metric\": \"pay:46bc5aaf589b6847\", \"filter\": \"\"}','b29857ea9a414a90b6d47604bb704ee0','55b4eab250dc9048','2027-01-01T22:35:42+00:00'),
('dws_user','2026-03-03','app_orders_2d',1,'dws_user__fct_order_2d_52881e88','{\"logic\": \"7534479eeb42c812\", \"frame\": \"164f89d7f59cdee0\", \"tables\": {\"orders\": \"a57c1f220e28e782\"}, \"metric\": \"orders:cf5a500de0e8e782\", \"filter\": \"app:609af47c751b995e\"}','1e9bd9bc4d1049fba1eaebedbf17aba6','3bc1f5101e1b6c59','2027-01-01T22:35:42+00:00'),
('dws_user','2026-03-03','app_pay_3d',1,'dws_user__fct_order_3d_bbce6e84','{\"logic\": \"84e1d4af8f970751\", \"frame\": \"164f89d7f59cdee0\", \"tables\": {\"pay\": \"a57c1f220e28e782\"}, \"metric\": \"pay:46bc5aaf589b6847\", \"filter\": \"app:609af47c751b995e\"}','90319e0624164020ac76f84cccb593b1','4bdb792e2cf64638','2027-01-01T22:35:42+00:00'),
('dws_user','2026-03-03','app_regions_4d',1,'dws_user__fct_order_4d_2e9706f8','{\"logic\": \"ead31d8cc733dae8\", \"frame\": \"164f89d7f59cdee0\", \"tables\": {\"regions\": \"a57c1f220e28e782\"}, \"metric\": \"regions:1fe9600d5c997b7f\", \"filter\": \"app:609af47c751b995e\"}','269b7b28400048c8bcc6af65ec93215c','321ffeece0c93ac2','2027-01-01T22:35:42+00:00'),
('dws_user','2026-03-03','orders_1d',1,'dws_user__fct_order_1d_8a212c47','{\"logic\": \"3bb573842b7c1136\", \"frame\": \"164f89d7f59cdee0\", \"tables\": {\"orders\": \"a57c1f220e28e782\"}, \"metric\": \"orders:cf5a500de0e8e782\", \"filter\": \"\"}','e174affca956433290e4019fe0cbf2ee','484aa0e6487a37a0','2027-01-01T22:35:42+00:00'),
('dws_user','2026-03-03','pay_3d',1,'dws_user__fct_order_3d_bbce6e84','{\"logic\": \"ce0547510fdf7c77\", \"frame\": \"164f89d7f59cdee0\", \"tables\": {\"pay\": \"a57c1f220e28e782\"}, \"metric\": \"pay:46bc5aaf589b6847\", \"filter\": \"\"}','90319e0624164020ac76f84cccb593b1','83c52fd2693d4468','2027-01-01T22:35:42+00:00'),
('dws_user','2026-03-03','pay_5d',1,'dws_user__fct_order_5d_98344488','{\"logic\": \"46e98e97b1ab4fd5\", \"frame\": \"164f89d7f59cdee0\", \"tables\": {\"pay\": \"a57c1f220e28e782\"}, \"metric\": \"pay:46bc5aaf589b6847\", \"filter\": \"\"}','a7c97905e76f4dfc91fc2eef7308e580','83c52fd2693d4468','2027-01-01T22:35:42+00:00'),
('fct_order','2026-03-01','amount',1,'fct_order__o_p_9f2eecb5','{\"logic\": \"409f795319635a75\", \"frame\": \"4df4b26b0cb41e5f\", \"tables\": {\"o\": \"0700fd6e609ba9cd\", \"p\": \"5cbc7d9edc5d985b\"}, \"metric\": \"\", \"filter\": \"\"}','5d2d085446ca46b190bbd21d6aff2844','cf1cbb66a638b486','2027-01-01T22:35:42+00:00'),
('fct_order','2026-03-01','channel',1,'fct_order__o_ee958e16','{\"logic\": \"1212258d0045f4b2\", \"frame\": \"4df4b26b0cb41e5f\", \"tables\": {\"o\": \"0700fd6e609ba9cd\"}, \"metric\": \"\", \"filter\": \"\"}','14bdd7209d5742d08478c41d05614e06','cf1cbb66a638b486','2027-01-01T22:35:42+00:00'),
('fct_order','2026-03-01','fee',1,'fct_order__o_p_9f2eecb5','{\"logic\": \"df0cb19c9d617523\", \"frame\": \"4df4b26b0cb41e5f\", \"tables\": {\"o\": \"0700fd6e609ba9cd\", \"p\": \"5cbc7d9edc5d985b\"}, \"metric\": \"\", \"filter\": \"\"}','5d2d085446ca46b190bbd21d6aff2844','cf1cbb66a638b486','2027-01-01T22:35:42+00:00'),
('fct_order','2026-03-01','region',1,'fct_order__o_u_657d3e66','{\"logic\": \"669c658af2663f79\", \"frame\": \"4df4b26b0cb41e5f\", \"tables\": {\"o\": \"0700fd6e609ba9cd\", \"u\": \"839238a7a43354f9\"}, \"metric\": \"\", \"filter\": \"\"}','5de23f7935ec463faa521d86fa80ef21','362ceed1ebec5911','2027-01-01T22:35:42+00:00'),
('fct_order','2026-03-01','user_id',1,'fct_order__o_ee958e16','{\"logic\": \"15799783a01e08a2\", \"frame\": \"4df4b26b0cb41e5f\", \"tables\": {\"o\": \"0700fd6e609ba9cd\"}, \"metric\": \"\", \"filter\": \"\"}','14bdd7209d5742d08478c41d05614e06','cf1cbb66a638b486','2027-01-01T22:35:42+00:00'),
('fct_order','2026-03-02','amount',1,'fct_order__o_p_9f2eecb5','{\"logic\": \"409f795319635a75\", \"frame\": \"4df4b26b0cb41e5f\", \"tables\": {\"o\": \"0700fd6e609ba9cd\", \"p\": \"5cbc7d9edc5d985b\"}, \"metric\": \"\", \"filter\": \"\"}','c07ea3617dfd4ba3bff31d4b441ee426','cf1cbb66a638b486','2027-01-01T22:35:42+00:00'),
('fct_order','2026-03-02','channel',1,'fct_order__o_ee958e16','{\"logic\": \"1212258d0045f4b2\", \"frame\": \"4df4b26b0cb41e5f\", \"tables\": {\"o\": \"0700fd6e609ba9cd\"}, \"metric\": \"\", \"filter\": \"\"}','312273d051484be4a4b741c3dcb7b2f5','cf1cbb66a638b486','2027-01-01T22:35:42+00:00'),
('fct_order','2026-03-02','fee',1,'fct_order__o_p_9f2eecb5','{\"logic\": \"df0cb19c9d617523\", \"frame\": \"4df4b26b0cb41e5f\", \"tables\": {\"o\": \"0700fd6e609ba9cd\", \"p\": \"5cbc7d9edc5d985b\"}, \"metric\": \"\", \"filter\": \"\"}','c07ea3617dfd4ba3bff31d4b441ee426','cf1cbb66a638b486','2027-01-01T22:35:42+00:00'),
('fct_order','2026-03-02','region',1,'fct_order__o_u_657d3e66','{\"logic\": \"669c658af2663f79\", \"frame\": \"4df4b26b0cb41e5f\", \"tables\": {\"o\": \"0700fd6e609ba9cd\", \"u\": \"839238a7a43354f9\"}, \"metric\": \"\", \"filter\": \"\"}','c4903b1806ef47998a3c8b9ff233f55e','8141cf0166f12a30','2027-01-01T22:35:42+00:00'),
('fct_order','2026-03-02','user_id',1,'fct_order__o_ee958e16','{\"logic\": \"15799783a01e08a2\", \"frame\": \"4df4b26b0cb41e5f\", \"tables\": {\"o\": \"0700fd6e609ba9cd\"}, \"metric\": \"\", \"filter\": \"\"}','312273d051484be4a4b741c3dcb7b2f5','cf1cbb66a638b486','2027-01-01T22:35:42+00:00'),
('fct_order','2026-03-03','amount',1,'fct_order__o_p_9f2eecb5','{\"logic\": \"409f795319635a75\", \"frame\": \"4df4b26b0cb41e5f\", \"tables\": {\"o\": \"0700fd6e609ba9cd\", \"p\": \"5cbc7d9edc5d985b\"}, \"metric\": \"\", \"filter\": \"\"}','62d940f81574405fad3154be963d4a33','cf1cbb66a638b486','2027-01-01T22:35:42+00:00'),
('fct_order','2026-03-03','channel',1,'fct_order__o_ee958e16','{\"logic\": \"1212258d0045f4b2\", \"frame\": \"4df4b26b0cb41e5f\", \"tables\": {\"o\": \"0700fd6e609ba9cd\"}, \"metric\": \"\", \"filter\": \"\"}','444bd22e78cc4f94ab6b0722d391112a','cf1cbb66a638b486','2027-01-01T22:35:42+00:00'),
('fct_order','2026-03-03','fee',1,'fct_order__o_p_9f2eecb5','{\"logic\": \"df0cb19c9d617523\", \"frame\": \"4df4b26b0cb41e5f\", \"tables\": {\"o\": \"0700fd6e609ba9cd\", \"p\": \"5cbc7d9edc5d985b\"}, \"metric\": \"\", \"filter\": \"\"}','62d940f81574405fad3154be963d4a33','cf1cbb66a638b486','2027-01-01T22:35:42+00:00'),
('fct_order','2026-03-03','region',1,'fct_order__o_u_657d3e66','{\"logic\": \"669c658af2663f79\", \"frame\": \"4df4b26b0cb41e5f\", \"tables\": {\"o\": \"0700fd6e609ba9cd\", \"u\": \"839238a7a43354f9\"}, \"metric\": \"\", \"filter\": \"\"}','5b991421e6fb4889ab21bf3fbbd323c1','b6dcf1412b667eda','2027-01-01T22:35:42+00:00'),
('fct_order','2026-03-03','user_id',1,'fct_order__o_ee958e16','{\"logic\": \"15799783a01e08a2\", \"frame\": \"4df4b26b0cb41e5f\", \"tables\": {\"o\": \"0700fd6e609ba9cd\"}, \"metric\": \"\", \"filter\": \"\"}','444bd22e78cc4f94ab6b0722d391112a','cf1cbb66a638b486','2027-01-01T22:35:42+00:00'),
('odd','2026-03-01','chosen',1,'odd__r_0ea763d4','{\"logic\": \"57eb80a6646b446f\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','cf823b93d1f742bc957418d1a32b275e','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-01','cut',1,'odd__r_0ea763d4','{\"logic\": \"28a38de19ad857df\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','cf823b93d1f742bc957418d1a32b275e','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-01','day',1,'odd__r_0ea763d4','{\"logic\": \"524c91ea796cd061\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','cf823b93d1f742bc957418d1a32b275e','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-01','divided',1,'odd__r_0ea763d4','{\"logic\": \"4bc4812596f591b4\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','cf823b93d1f742bc957418d1a32b275e','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-01','email',1,'odd__r_u_386a4fbc','{\"logic\": \"63370ee93aaa0ea7\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\", \"u\": \"2f7443f611c6cc87\"}, \"metric\": \"\", \"filter\": \"\"}','f8bdf5cd37404561ae7db7222bdbb2ed','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-01','fraction',1,'odd__r_0ea763d4','{\"logic\": \"870fee3eec00a76b\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','cf823b93d1f742bc957418d1a32b275e','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-01','joined',1,'odd__r_0ea763d4','{\"logic\": \"60ce0dec19e143a0\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','cf823b93d1f742bc957418d1a32b275e','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-01','known',1,'odd__r_0ea763d4','{\"logic\": \"ecf581067da745f9\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','cf823b93d1f742bc957418d1a32b275e','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-01','local_day',1,'odd__r_0ea763d4','{\"logic\": \"f1f6976d873fb9c7\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','cf823b93d1f742bc957418d1a32b275e','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-01','money',1,'odd__r_0ea763d4','{\"logic\": \"6afba7905c53ae5e\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','cf823b93d1f742bc957418d1a32b275e','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-01','plain',1,'odd__r_0ea763d4','{\"logic\": \"3c028539b6e16691\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','cf823b93d1f742bc957418d1a32b275e','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-01','running',1,'odd__r_0ea763d4','{\"logic\": \"0144158f65973b33\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','cf823b93d1f742bc957418d1a32b275e','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-01','spread',1,'odd__r_0ea763d4','{\"logic\": \"7986452d8b7392bb\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','cf823b93d1f742bc957418d1a32b275e','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-02','chosen',1,'odd__r_0ea763d4','{\"logic\": \"57eb80a6646b446f\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','c915989911cf4a9cbf489eb3b637d3b6','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-02','cut',1,'odd__r_0ea763d4','{\"logic\": \"28a38de19ad857df\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','c915989911cf4a9cbf489eb3b637d3b6','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-02','day',1,'odd__r_0ea763d4','{\"logic\": \"524c91ea796cd061\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','c915989911cf4a9cbf489eb3b637d3b6','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-02','divided',1,'odd__r_0ea763d4','{\"logic\": \"4bc4812596f591b4\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','c915989911cf4a9cbf489eb3b637d3b6','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-02','email',1,'odd__r_u_386a4fbc','{\"logic\": \"63370ee93aaa0ea7\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\", \"u\": \"2f7443f611c6cc87\"}, \"metric\": \"\", \"filter\": \"\"}','095b000a616f485aabb9f5bdb14547b3','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-02','fraction',1,'odd__r_0ea763d4','{\"logic\": \"870fee3eec00a76b\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','c915989911cf4a9cbf489eb3b637d3b6','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-02','joined',1,'odd__r_0ea763d4','{\"logic\": \"60ce0dec19e143a0\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','c915989911cf4a9cbf489eb3b637d3b6','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-02','known',1,'odd__r_0ea763d4','{\"logic\": \"ecf581067da745f9\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','c915989911cf4a9cbf489eb3b637d3b6','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-02','local_day',1,'odd__r_0ea763d4','{\"logic\": \"f1f6976d873fb9c7\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','c915989911cf4a9cbf489eb3b637d3b6','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-02','money',1,'odd__r_0ea763d4','{\"logic\": \"6afba7905c53ae5e\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','c915989911cf4a9cbf489eb3b637d3b6','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-02','plain',1,'odd__r_0ea763d4','{\"logic\": \"3c028539b6e16691\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','c915989911cf4a9cbf489eb3b637d3b6','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-02','running',1,'odd__r_0ea763d4','{\"logic\": \"0144158f65973b33\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','c915989911cf4a9cbf489eb3b637d3b6','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-02','spread',1,'odd__r_0ea763d4','{\"logic\": \"7986452d8b7392bb\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','c915989911cf4a9cbf489eb3b637d3b6','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-03','chosen',1,'odd__r_0ea763d4','{\"logic\": \"57eb80a6646b446f\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','608a26e7e0ab420f9227d3bc67235982','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-03','cut',1,'odd__r_0ea763d4','{\"logic\": \"28a38de19ad857df\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','608a26e7e0ab420f9227d3bc67235982','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-03','day',1,'odd__r_0ea763d4','{\"logic\": \"524c91ea796cd061\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','608a26e7e0ab420f9227d3bc67235982','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-03','divided',1,'odd__r_0ea763d4','{\"logic\": \"4bc4812596f591b4\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','608a26e7e0ab420f9227d3bc67235982','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-03','email',1,'odd__r_u_386a4fbc','{\"logic\": \"63370ee93aaa0ea7\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\", \"u\": \"2f7443f611c6cc87\"}, \"metric\": \"\", \"filter\": \"\"}','a95b33c3a41f46899ca6b5fd5d64343f','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-03','fraction',1,'odd__r_0ea763d4','{\"logic\": \"870fee3eec00a76b\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','608a26e7e0ab420f9227d3bc67235982','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-03','joined',1,'odd__r_0ea763d4','{\"logic\": \"60ce0dec19e143a0\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','608a26e7e0ab420f9227d3bc67235982','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-03','known',1,'odd__r_0ea763d4','{\"logic\": \"ecf581067da745f9\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','608a26e7e0ab420f9227d3bc67235982','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-03','local_day',1,'odd__r_0ea763d4','{\"logic\": \"f1f6976d873fb9c7\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','608a26e7e0ab420f9227d3bc67235982','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-03','money',1,'odd__r_0ea763d4','{\"logic\": \"6afba7905c53ae5e\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','608a26e7e0ab420f9227d3bc67235982','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-03','plain',1,'odd__r_0ea763d4','{\"logic\": \"3c028539b6e16691\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','608a26e7e0ab420f9227d3bc67235982','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-03','running',1,'odd__r_0ea763d4','{\"logic\": \"0144158f65973b33\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','608a26e7e0ab420f9227d3bc67235982','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd','2026-03-03','spread',1,'odd__r_0ea763d4','{\"logic\": \"7986452d8b7392bb\", \"frame\": \"3b59226a7487570a\", \"tables\": {\"r\": \"786995f567d1c341\"}, \"metric\": \"\", \"filter\": \"\"}','608a26e7e0ab420f9227d3bc67235982','cf1cbb66a638b486','2027-01-01T22:35:43+00:00'),
('odd_sum','2026-03-01','deviation',1,'odd_sum__odd_1d_a83f8af4','{\"logic\": \"f0b9ad316999ecbf\", \"frame\": \"cf1cbb66a638b486\", \"tables\": {\"deviation\": \"0792bc475e1759c4\"}, \"metric\": \"deviation:1c7a4c8199d9609d\", \"filter\": \"early:69c2137a15a37d3f\"}','2571cb4434764d2abbc7d5d29ef2479d','3fc3304369d28cb9','2027-01-01T22:35:43+00:00'),
('odd_sum','2026-03-01','kinds',1,'odd_sum__odd_1d_a83f8af4','{\"logic\": \"9c0d24bfe007cadb\", \"frame\": \"cf1cbb66a638b486\", \"tables\": {\"kinds\": \"0792bc475e1759c4\"}, \"metric\": \"kinds:4a7ae2d73d6c383e\", \"filter\": \"early:69c2137a15a37d3f\"}','2571cb4434764d2abbc7d5d29ef2479d','ff29f6d7c7c560ab','2027-01-01T22:35:43+00:00'),
('odd_sum','2026-03-01','mean',1,'odd_sum__odd_1d_a83f8af4','{\"logic\": \"164eca871e05b95b\", \"frame\": \"cf1cbb66a638b486\", \"tables\": {\"mean\": \"0792bc475e1759c4\"}, \"metric\": \"mean:8d6148686e7e9a48\", \"filter\": \"early:69c2137a15a37d3f\"}','2571cb4434764d2abbc7d5d29ef2479d','3fc3304369d28cb9','2027-01-01T22:35:43+00:00'),
('odd_sum','2026-03-01','total',1,'odd_sum__odd_1d_a83f8af4','{\"logic\": \"52031824a76bfcd6\", \"frame\": \"cf1cbb66a638b486\", \"tables\": {\"total\": \"0792bc475e1759c4\"}, \"metric\": \"total:953df0fa3f16720b\", \"filter\": \"early:69c2137a15a37d3f\"}','2571cb4434764d2abbc7d5d29ef2479d','3fc3304369d28cb9','2027-01-01T22:35:43+00:00'),
('odd_sum','2026-03-02','deviation',1,'odd_sum__odd_1d_a83f8af4','{\"logic\": \"f0b9ad316999ecbf\", \"frame\": \"cf1cbb66a638b486\", \"tables\": {\"deviation\": \"0792bc475e1759c4\"}, \"metric\": \"deviation:1c7a4c8199d9609d\", \"filter\": \"early:69c2137a15a37d3f\"}','1c94b0db8e4f4874b099be54ca24332a','d93deb9941f5d53d','2027-01-01T22:35:43+00:00'),
('odd_sum','2026-03-02','kinds',1,'odd_sum__odd_1d_a83f8af4','{\"logic\": \"9c0d24bfe007cadb\", \"frame\": \"cf1cbb66a638b486\", \"tables\": {\"kinds\": \"0792bc475e1759c4\"}, \"metric\": \"kinds:4a7ae2d73d6c383e\", \"filter\": \"early:69c2137a15a37d3f\"}','1c94b0db8e4f4874b099be54ca24332a','55b96c80c30a4294','2027-01-01T22:35:43+00:00'),
('odd_sum','2026-03-02','mean',1,'odd_sum__odd_1d_a83f8af4','{\"logic\": \"164eca871e05b95b\", \"frame\": \"cf1cbb66a638b486\", \"tables\": {\"mean\": \"0792bc475e1759c4\"}, \"metric\": \"mean:8d6148686e7e9a48\", \"filter\": \"early:69c2137a15a37d3f\"}','1c94b0db8e4f4874b099be54ca24332a','d93deb9941f5d53d','2027-01-01T22:35:43+00:00'),
('odd_sum','2026-03-02','total',1,'odd_sum__odd_1d_a83f8af4','{\"logic\": \"52031824a76bfcd6\", \"frame\": \"cf1cbb66a638b486\", \"tables\": {\"total\": \"0792bc475e1759c4\"}, \"metric\": \"total:953df0fa3f16720b\", \"filter\": \"early:69c2137a15a37d3f\"}','1c94b0db8e4f4874b099be54ca24332a','d93deb9941f5d53d','2027-01-01T22:35:43+00:00'),
('odd_sum','2026-03-03','deviation',1,'odd_sum__odd_1d_a83f8af4','{\"logic\": \"f0b9ad316999ecbf\", \"frame\": \"cf1cbb66a638b486\", \"tables\": {\"deviation\": \"0792bc475e1759c4\"}, \"metric\": \"deviation:1c7a4c8199d9609d\", \"filter\": \"early:69c2137a15a37d3f\"}','8d0f552d161f4d49af98efbf4ea54519','3ce585f410e308a5','2027-01-01T22:35:43+00:00'),
('odd_sum','2026-03-03','kinds',1,'odd_sum__odd_1d_a83f8af4','{\"logic\": \"9c0d24bfe007cadb\", \"frame\": \"cf1cbb66a638b486\", \"tables\": {\"kinds\": \"0792bc475e1759c4\"}, \"metric\": \"kinds:4a7ae2d73d6c383e\", \"filter\": \"early:69c2137a15a37d3f\"}','8d0f552d161f4d49af98efbf4ea54519','cc08220002d8cfc5','2027-01-01T22:35:43+00:00'),
('odd_sum','2026-03-03','mean',1,'odd_sum__odd_1d_a83f8af4','{\"logic\": \"164eca871e05b95b\", \"frame\": \"cf1cbb66a638b486\", \"tables\": {\"mean\": \"0792bc475e1759c4\"}, \"metric\": \"mean:8d6148686e7e9a48\", \"filter\": \"early:69c2137a15a37d3f\"}','8d0f552d161f4d49af98efbf4ea54519','3ce585f410e308a5','2027-01-01T22:35:43+00:00'),
('odd_sum','2026-03-03','total',1,'odd_sum__odd_1d_a83f8af4','{\"logic\": \"52031824a76bfcd6\", \"frame\": \"cf1cbb66a638b486\", \"tables\": {\"total\": \"0792bc475e1759c4\"}, \"metric\": \"total:953df0fa3f16720b\", \"filter\": \"early:69c2137a15a37d3f\"}','8d0f552d161f4d49af98efbf4ea54519','3ce585f410e308a5','2027-01-01T22:35:43+00:00');
CREATE TABLE `jm_tables` (
  `table_name` varchar(63) NOT NULL,
  `format` int(11) NOT NULL,
  `registration` longtext NOT NULL,
  PRIMARY KEY (`table_name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
INSERT INTO `jm_tables` VALUES
('dim_user',1,'{\"layouts\": {\"dim_user__u_40f155bb\": {\"keys\": {\"user_id\": \"BIGINT\"}, \"values\": {\"email\": \"TEXT\", \"region\": \"TEXT\"}}}, \"view\": \"915ba1e356b328f6\", \"columns\": [\"1 keys\", \"user_id BIGINT\", \"email TEXT\", \"region TEXT\"]}'),
('dws_user',1,'{\"layouts\": {\"dws_user__fct_order_1d_8a212c47\": {\"keys\": {\"user_id\": \"BIGINT\"}, \"values\": {\"orders_1d\": \"BIGINT\"}}, \"dws_user__fct_order_2d_52881e88\": {\"keys\": {\"user_id\": \"BIGINT\"}, \"values\": {\"app_orders_2d\": \"BIGINT\"}}, \"dws_user__fct_order_3d_bbce6e84\": {\"keys\": {\"user_id\": \"BIGINT\"}, \"values\": {\"pay_3d\": \"DOUBLE\", \"app_pay_3d\": \"DOUBLE\"}}, \"dws_user__fct_order_4d_2e9706f8\": {\"keys\": {\"user_id\": \"BIGINT\"}, \"values\": {\"app_regions_4d\": \"BIGINT\"}}, \"dws_user__fct_order_5d_98344488\": {\"keys\": {\"user_id\": \"BIGINT\"}, \"values\": {\"pay_5d\": \"DOUBLE\"}}}, \"view\": \"7dc651a4dcbcc1f1\", \"columns\": [\"1 keys\", \"user_id BIGINT\", \"orders_1d BIGINT\", \"app_orders_2d BIGINT\", \"pay_3d DOUBLE\", \"app_pay_3d DOUBLE\", \"app_regions_4d BIGINT\", \"pay_5d DOUBLE\"]}'),
('fct_order',1,'{\"layouts\": {\"fct_order__o_ee958e16\": {\"keys\": {\"order_id\": \"BIGINT\"}, \"values\": {\"user_id\": \"BIGINT\", \"channel\": \"TEXT\"}}, \"fct_order__o_p_9f2eecb5\": {\"keys\": {\"order_id\": \"BIGINT\"}, \"values\": {\"amount\": \"DOUBLE\", \"fee\": \"DOUBLE\"}}, \"fct_order__o_u_657d3e66\": {\"keys\": {\"order_id\": \"BIGINT\"}, \"values\": {\"region\": \"TEXT\"}}}, \"view\": \"c9d42c456e172593\", \"columns\": [\"1 keys\", \"order_id BIGINT\", \"user_id BIGINT\", \"channel TEXT\", \"amount DOUBLE\", \"fee DOUBLE\", \"region TEXT\"]}'),
('odd',1,'{\"layouts\": {\"odd__r_0ea763d4\": {\"keys\": {\"id\": \"BIGINT\"}, \"values\": {\"plain\": \"BIGINT\", \"divided\": \"DOUBLE\", \"money\": \"DECIMAL(18, 2)\", \"joined\": \"VARCHAR(40)\", \"known\": \"BOOLEAN\", \"chosen\": \"TEXT\", \"cut\": \"STRING\", \"running\": \"BIGINT\", \"day\": \"DATE\", \"fraction\": \"DECIMAL\", \"spread\": \"DOUBLE\", \"local_day\": \"DATE\"}}, \"odd__r_u_386a4fbc\": {\"keys\": {\"id\": \"BIGINT\"}, \"values\": {\"email\": \"VARCHAR(40)\"}}}, \"view\": \"efc1dce38480c8bc\", \"columns\": [\"1 keys\", \"id BIGINT\", \"plain BIGINT\", \"divided DOUBLE\", \"money DECIMAL(18, 2)\", \"joined VARCHAR(40)\", \"known BOOLEAN\", \"chosen TEXT\", \"cut TEXT\", \"running BIGINT\", \"day DATE\", \"email VARCHAR(40)\", \"fraction DECIMAL\", \"spread DOUBLE\", \"local_day DATE\"]}'),
('odd_sum',1,'{\"layouts\": {\"odd_sum__odd_1d_a83f8af4\": {\"keys\": {}, \"values\": {\"total\": \"DOUBLE\", \"kinds\": \"DOUBLE\", \"mean\": \"DOUBLE\", \"deviation\": \"DOUBLE\"}}}, \"view\": \"3352bd9b5d96114e\", \"columns\": [\"0 keys\", \"total DOUBLE\", \"kinds DOUBLE\", \"mean DOUBLE\", \"deviation DOUBLE\"]}');
/*!50001 CREATE VIEW `odd` AS SELECT
 NULL AS `id`,
 NULL AS `ds`,
 NULL AS `plain`,
 NULL AS `divided`,
 NULL AS `money`,
 NULL AS `joined`,
 NULL AS `known`,
 NULL AS `chosen`,
 NULL AS `cut`,
 NULL AS `running`,
 NULL AS `day`,
 NULL AS `email`,
 NULL AS `fraction`,
 NULL AS `spread`,
 NULL AS `local_day` */;
CREATE TABLE `odd__r_0ea763d4` (
  `ds` date NOT NULL,
  `id` bigint(20) DEFAULT NULL,
  `plain` bigint(20) DEFAULT NULL,
  `divided` double DEFAULT NULL,
  `money` decimal(18,2) DEFAULT NULL,
  `joined` varchar(40) DEFAULT NULL,
  `known` tinyint(1) DEFAULT NULL,
  `chosen` text DEFAULT NULL,
  `cut` text DEFAULT NULL,
  `running` bigint(20) DEFAULT NULL,
  `day` date DEFAULT NULL,
  `fraction` decimal(10,0) DEFAULT NULL,
  `spread` double DEFAULT NULL,
  `local_day` date DEFAULT NULL,
  KEY `ds` (`ds`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `odd__r_0ea763d4` VALUES
('2026-03-01',2,NULL,NULL,10.50,NULL,0,NULL,NULL,NULL,'2026-02-28',11,2.8284000000000002,'2026-03-01'),
('2026-03-01',1,7,1234571.39,1234567.89,'ab-AB',1,'ab','ab',7,'2026-02-28',1234568,2.8284000000000002,'2026-03-01'),
('2026-03-01',3,3,3.5,2.00,'南-南',0,'南','南',3,'2026-02-28',2,2.8284000000000002,'2026-03-01'),
('2026-03-02',2,NULL,NULL,10.50,NULL,0,NULL,NULL,NULL,'2026-03-01',11,2.8284000000000002,'2026-03-02'),
('2026-03-02',1,7,1234571.39,1234567.89,'ab-AB',1,'ab','ab',7,'2026-03-01',1234568,2.8284000000000002,'2026-03-02'),
('2026-03-02',3,3,3.5,2.00,'南-南',0,'南','南',3,'2026-03-01',2,2.8284000000000002,'2026-03-02'),
('2026-03-03',2,NULL,NULL,10.50,NULL,0,NULL,NULL,NULL,'2026-03-02',11,2.8284000000000002,'2026-03-03'),
('2026-03-03',1,7,1234571.39,1234567.89,'ab-AB',1,'ab','ab',7,'2026-03-02',1234568,2.8284000000000002,'2026-03-03'),
('2026-03-03',3,3,3.5,2.00,'南-南',0,'南','南',3,'2026-03-02',2,2.8284000000000002,'2026-03-03');
CREATE TABLE `odd__r_u_386a4fbc` (
  `ds` date NOT NULL,
  `id` bigint(20) DEFAULT NULL,
  `email` varchar(40) DEFAULT NULL,
  KEY `ds` (`ds`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `odd__r_u_386a4fbc` VALUES
('2026-03-01',1,'a@example.com'),
('2026-03-01',2,'b@example.com'),
('2026-03-01',3,NULL),
('2026-03-02',1,'a@example.com'),
('2026-03-02',2,'b@example.com'),
('2026-03-02',3,NULL),
('2026-03-03',1,'a@example.com'),
('2026-03-03',2,'b@example.com'),
('2026-03-03',3,NULL),
('2026-03-03',4,NULL);
/*!50001 CREATE VIEW `odd_sum` AS SELECT
 NULL AS `ds`,
 NULL AS `total`,
 NULL AS `kinds`,
 NULL AS `mean`,
 NULL AS `deviation` */;
CREATE TABLE `odd_sum__odd_1d_a83f8af4` (
  `ds` date NOT NULL,
  `total` double DEFAULT NULL,
  `kinds` double DEFAULT NULL,
  `mean` double DEFAULT NULL,
  `deviation` double DEFAULT NULL,
  KEY `ds` (`ds`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `odd_sum__odd_1d_a83f8af4` VALUES
('2026-03-01',7,1,7,NULL),
('2026-03-02',7,1,7,NULL),
('2026-03-03',7,1,7,NULL);
CREATE TABLE `ods_order` (
  `id` bigint(20) DEFAULT NULL,
  `user_id` bigint(20) DEFAULT NULL,
  `channel` varchar(40) DEFAULT NULL,
  `order_date` varchar(10) DEFAULT NULL,
  `listed` bigint(20) DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `ods_order` VALUES
(1,1,'app','2026-03-01',11),
(2,2,'web','2026-03-01',21),
(3,NULL,'app','2026-03-01',31),
(4,1,'web','2026-03-02',41),
(5,3,'app','2026-03-02',51),
(6,1,'app','2026-03-03',61),
(7,NULL,NULL,'2026-03-03',71),
(NULL,9,'app','2026-03-03',81);
CREATE TABLE `ods_payment` (
  `order_id` bigint(20) DEFAULT NULL,
  `amount` double DEFAULT NULL,
  `fee` double DEFAULT NULL,
  `void` int(11) DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `ods_payment` VALUES
(1,10.25,1,0),
(2,20,2,0),
(2,99,9,1),
(3,30,3,0),
(5,50.25,5,0),
(6,60,6,0),
(7,70,7,0);
CREATE TABLE `ods_user` (
  `id` bigint(20) DEFAULT NULL,
  `email` varchar(40) DEFAULT NULL,
  `region` varchar(40) DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `ods_user` VALUES
(1,'a@example.com','north'),
(2,'b@example.com','南'),
(3,NULL,NULL);
CREATE TABLE `raw` (
  `id` bigint(20) DEFAULT NULL,
  `day` varchar(10) DEFAULT NULL,
  `n` bigint(20) DEFAULT NULL,
  `x` double DEFAULT NULL,
  `s` varchar(9) DEFAULT NULL,
  `j` text DEFAULT NULL,
  `at` timestamp NULL DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `raw` VALUES
(1,'2026-03-01',7,1234567.89,'ab','{\"app.version\": \"2.1\"}','2026-03-01 20:00:00'),
(2,'2026-03-01',NULL,10.5,NULL,'{\"app.version\": \"2.1\"}','2026-03-01 20:00:00'),
(3,'2026-03-01',3,2,'南','{\"app.version\": \"2.1\"}','2026-03-01 20:00:00'),
(1,'2026-03-02',7,1234567.89,'ab','{\"app.version\": \"2.1\"}','2026-03-02 20:00:00'),
(2,'2026-03-02',NULL,10.5,NULL,'{\"app.version\": \"2.1\"}','2026-03-02 20:00:00'),
(3,'2026-03-02',3,2,'南','{\"app.version\": \"2.1\"}','2026-03-02 20:00:00'),
(1,'2026-03-03',7,1234567.89,'ab','{\"app.version\": \"2.1\"}','2026-03-03 20:00:00'),
(2,'2026-03-03',NULL,10.5,NULL,'{\"app.version\": \"2.1\"}','2026-03-03 20:00:00'),
(3,'2026-03-03',3,2,'南','{\"app.version\": \"2.1\"}','2026-03-03 20:00:00'),
(4,'2026-03-03',1,1,NULL,NULL,NULL);
/*!50001 DROP VIEW IF EXISTS `dim_user`*/;
/*!50001 CREATE ALGORITHM=UNDEFINED */
/*!50001 VIEW `dim_user` AS select `dim_user__u_40f155bb`.`user_id` AS `user_id`,`dim_user__u_40f155bb`.`ds` AS `ds`,`dim_user__u_40f155bb`.`email` AS `email`,`dim_user__u_40f155bb`.`region` AS `region` from `dim_user__u_40f155bb` */;
/*!50001 DROP VIEW IF EXISTS `dws_user`*/;
/*!50001 CREATE ALGORITHM=UNDEFINED */
/*!50001 VIEW `dws_user` AS select `nodes`.`user_id` AS `user_id`,`nodes`.`ds` AS `ds`,max(`nodes`.`orders_1d`) AS `orders_1d`,max(`nodes`.`app_orders_2d`) AS `app_orders_2d`,max(`nodes`.`pay_3d`) AS `pay_3d`,max(`nodes`.`app_pay_3d`) AS `app_pay_3d`,max(`nodes`.`app_regions_4d`) AS `app_regions_4d`,max(`nodes`.`pay_5d`) AS `pay_5d` from (select `dws_user__fct_order_1d_8a212c47`.`user_id` AS `user_id`,`dws_user__fct_order_1d_8a212c47`.`ds` AS `ds`,`dws_user__fct_order_1d_8a212c47`.`orders_1d` AS `orders_1d`,NULL AS `app_orders_2d`,NULL AS `pay_3d`,NULL AS `app_pay_3d`,NULL AS `app_regions_4d`,NULL AS `pay_5d` from `dws_user__fct_order_1d_8a212c47` union all select `dws_user__fct_order_2d_52881e88`.`user_id` AS `user_id`,`dws_user__fct_order_2d_52881e88`.`ds` AS `ds`,NULL AS `orders_1d`,`dws_user__fct_order_2d_52881e88`.`app_orders_2d` AS `app_orders_2d`,NULL AS `pay_3d`,NULL AS `app_pay_3d`,NULL AS `app_regions_4d`,NULL AS `pay_5d` from `dws_user__fct_order_2d_52881e88` union all select `dws_user__fct_order_3d_bbce6e84`.`user_id` AS `user_id`,`dws_user__fct_order_3d_bbce6e84`.`ds` AS `ds`,NULL AS `orders_1d`,NULL AS `app_orders_2d`,`dws_user__fct_order_3d_bbce6e84`.`pay_3d` AS `pay_3d`,`dws_user__fct_order_3d_bbce6e84`.`app_pay_3d` AS `app_pay_3d`,NULL AS `app_regions_4d`,NULL AS `pay_5d` from `dws_user__fct_order_3d_bbce6e84` union all select `dws_user__fct_order_4d_2e9706f8`.`user_id` AS `user_id`,`dws_user__fct_order_4d_2e9706f8`.`ds` AS `ds`,NULL AS `orders_1d`,NULL AS `app_orders_2d`,NULL AS `pay_3d`,NULL AS `app_pay_3d`,`dws_user__fct_order_4d_2e9706f8`.`app_regions_4d` AS `app_regions_4d`,NULL AS `pay_5d` from `dws_user__fct_order_4d_2e9706f8` union all select `dws_user__fct_order_5d_98344488`.`user_id` AS `user_id`,`dws_user__fct_order_5d_98344488`.`ds` AS `ds`,NULL AS `orders_1d`,NULL AS `app_orders_2d`,NULL AS `pay_3d`,NULL AS `app_pay_3d`,NULL AS `app_regions_4d`,`dws_user__fct_order_5d_98344488`.`pay_5d` AS `pay_5d` from `dws_user__fct_order_5d_98344488`) `nodes` group by `nodes`.`user_id`,`nodes`.`ds` */;
/*!50001 DROP VIEW IF EXISTS `fct_order`*/;
/*!50001 CREATE ALGORITHM=UNDEFINED */
/*!50001 VIEW `fct_order` AS select `nodes`.`order_id` AS `order_id`,`nodes`.`ds` AS `ds`,max(`nodes`.`user_id`) AS `user_id`,max(`nodes`.`channel`) AS `channel`,max(`nodes`.`amount`) AS `amount`,max(`nodes`.`fee`) AS `fee`,max(`nodes`.`region`) AS `region` from (select `fct_order__o_ee958e16`.`order_id` AS `order_id`,`fct_order__o_ee958e16`.`ds` AS `ds`,`fct_order__o_ee958e16`.`user_id` AS `user_id`,`fct_order__o_ee958e16`.`channel` AS `channel`,NULL AS `amount`,NULL AS `fee`,NULL AS `region` from `fct_order__o_ee958e16` union all select `fct_order__o_p_9f2eecb5`.`order_id` AS `order_id`,`fct_order__o_p_9f2eecb5`.`ds` AS `ds`,NULL AS `user_id`,NULL AS `channel`,`fct_order__o_p_9f2eecb5`.`amount` AS `amount`,`fct_order__o_p_9f2eecb5`.`fee` AS `fee`,NULL AS `region` from `fct_order__o_p_9f2eecb5` union all select `fct_order__o_u_657d3e66`.`order_id` AS `order_id`,`fct_order__o_u_657d3e66`.`ds` AS `ds`,NULL AS `user_id`,NULL AS `channel`,NULL AS `amount`,NULL AS `fee`,`fct_order__o_u_657d3e66`.`region` AS `region` from `fct_order__o_u_657d3e66`) `nodes` group by `nodes`.`order_id`,`nodes`.`ds` */;
/*!50001 DROP VIEW IF EXISTS `odd`*/;
/*!50001 CREATE ALGORITHM=UNDEFINED */
/*!50001 VIEW `odd` AS select `nodes`.`id` AS `id`,`nodes`.`ds` AS `ds`,max(`nodes`.`plain`) AS `plain`,max(`nodes`.`divided`) AS `divided`,max(`nodes`.`money`) AS `money`,max(`nodes`.`joined`) AS `joined`,max(`nodes`.`known`) AS `known`,max(`nodes`.`chosen`) AS `chosen`,max(`nodes`.`cut`) AS `cut`,max(`nodes`.`running`) AS `running`,max(`nodes`.`day`) AS `day`,max(`nodes`.`email`) AS `email`,max(`nodes`.`fraction`) AS `fraction`,max(`nodes`.`spread`) AS `spread`,max(`nodes`.`local_day`) AS `local_day` from (select `odd__r_0ea763d4`.`id` AS `id`,`odd__r_0ea763d4`.`ds` AS `ds`,`odd__r_0ea763d4`.`plain` AS `plain`,`odd__r_0ea763d4`.`divided` AS `divided`,`odd__r_0ea763d4`.`money` AS `money`,`odd__r_0ea763d4`.`joined` AS `joined`,`odd__r_0ea763d4`.`known` AS `known`,`odd__r_0ea763d4`.`chosen` AS `chosen`,`odd__r_0ea763d4`.`cut` AS `cut`,`odd__r_0ea763d4`.`running` AS `running`,`odd__r_0ea763d4`.`day` AS `day`,NULL AS `email`,`odd__r_0ea763d4`.`fraction` AS `fraction`,`odd__r_0ea763d4`.`spread` AS `spread`,`odd__r_0ea763d4`.`local_day` AS `local_day` from `odd__r_0ea763d4` union all select `odd__r_u_386a4fbc`.`id` AS `id`,`odd__r_u_386a4fbc`.`ds` AS `ds`,NULL AS `plain`,NULL AS `divided`,NULL AS `money`,NULL AS `joined`,NULL AS `known`,NULL AS `chosen`,NULL AS `cut`,NULL AS `running`,NULL AS `day`,`odd__r_u_386a4fbc`.`email` AS `email`,NULL AS `fraction`,NULL AS `spread`,NULL AS `local_day` from `odd__r_u_386a4fbc`) `nodes` group by `nodes`.`id`,`nodes`.`ds` */;
/*!50001 DROP VIEW IF EXISTS `odd_sum`*/;
/*!50001 CREATE ALGORITHM=UNDEFINED */
/*!50001 VIEW `odd_sum` AS select `odd_sum__odd_1d_a83f8af4`.`ds` AS `ds`,`odd_sum__odd_1d_a83f8af4`.`total` AS `total`,`odd_sum__odd_1d_a83f8af4`.`kinds` AS `kinds`,`odd_sum__odd_1d_a83f8af4`.`mean` AS `mean`,`odd_sum__odd_1d_a83f8af4`.`deviation` AS `deviation` from `odd_sum__odd_1d_a83f8af4` */;
