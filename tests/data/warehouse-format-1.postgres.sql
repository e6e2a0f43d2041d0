-- tests/warehouse/released.py as format 1 stores it, with half a row in `odd` on the last date. Never regenerate this file.
CREATE TABLE public.dim_user__u_40f155bb (
    ds date NOT NULL,
    user_id bigint,
    email text,
    region text
);
CREATE VIEW public.dim_user AS
 SELECT dim_user__u_40f155bb.user_id,
    dim_user__u_40f155bb.ds,
    dim_user__u_40f155bb.email,
    dim_user__u_40f155bb.region
   FROM public.dim_user__u_40f155bb;
CREATE TABLE public.dws_user__fct_order_1d_8a212c47 (
    ds date NOT NULL,
    user_id bigint,
    orders_1d bigint
);
CREATE TABLE public.dws_user__fct_order_2d_52881e88 (
    ds date NOT NULL,
    user_id bigint,
    app_orders_2d bigint
);
CREATE TABLE public.dws_user__fct_order_3d_bbce6e84 (
    ds date NOT NULL,
    user_id bigint,
    pay_3d double precision,
    app_pay_3d double precision
);
CREATE TABLE public.dws_user__fct_order_4d_2e9706f8 (
    ds date NOT NULL,
    user_id bigint,
    app_regions_4d bigint
);
CREATE TABLE public.dws_user__fct_order_5d_98344488 (
    ds date NOT NULL,
    user_id bigint,
    pay_5d double precision
);
CREATE VIEW public.dws_user AS
 SELECT nodes.user_id,
    nodes.ds,
    max(nodes.orders_1d) AS orders_1d,
    max(nodes.app_orders_2d) AS app_orders_2d,
    max(nodes.pay_3d) AS pay_3d,
    max(nodes.app_pay_3d) AS app_pay_3d,
    max(nodes.app_regions_4d) AS app_regions_4d,
    max(nodes.pay_5d) AS pay_5d
   FROM ( SELECT dws_user__fct_order_1d_8a212c47.user_id,
            dws_user__fct_order_1d_8a212c47.ds,
            dws_user__fct_order_1d_8a212c47.orders_1d,
            NULL::bigint AS app_orders_2d,
            NULL::double precision AS pay_3d,
            NULL::double precision AS app_pay_3d,
            NULL::bigint AS app_regions_4d,
            NULL::double precision AS pay_5d
           FROM public.dws_user__fct_order_1d_8a212c47
        UNION ALL
         SELECT dws_user__fct_order_2d_52881e88.user_id,
            dws_user__fct_order_2d_52881e88.ds,
            NULL::bigint AS orders_1d,
            dws_user__fct_order_2d_52881e88.app_orders_2d,
            NULL::double precision AS pay_3d,
            NULL::double precision AS app_pay_3d,
            NULL::bigint AS app_regions_4d,
            NULL::double precision AS pay_5d
           FROM public.dws_user__fct_order_2d_52881e88
        UNION ALL
         SELECT dws_user__fct_order_3d_bbce6e84.user_id,
            dws_user__fct_order_3d_bbce6e84.ds,
            NULL::bigint AS orders_1d,
            NULL::bigint AS app_orders_2d,
            dws_user__fct_order_3d_bbce6e84.pay_3d,
            dws_user__fct_order_3d_bbce6e84.app_pay_3d,
            NULL::bigint AS app_regions_4d,
            NULL::double precision AS pay_5d
           FROM public.dws_user__fct_order_3d_bbce6e84
        UNION ALL
         SELECT dws_user__fct_order_4d_2e9706f8.user_id,
            dws_user__fct_order_4d_2e9706f8.ds,
            NULL::bigint AS orders_1d,
            NULL::bigint AS app_orders_2d,
            NULL::double precision AS pay_3d,
            NULL::double precision AS app_pay_3d,
            dws_user__fct_order_4d_2e9706f8.app_regions_4d,
            NULL::double precision AS pay_5d
           FROM public.dws_user__fct_order_4d_2e9706f8
        UNION ALL
         SELECT dws_user__fct_order_5d_98344488.user_id,
            dws_user__fct_order_5d_98344488.ds,
            NULL::bigint AS orders_1d,
            NULL::bigint AS app_orders_2d,
            NULL::double precision AS pay_3d,
            NULL::double precision AS app_pay_3d,
            NULL::bigint AS app_regions_4d,
            dws_user__fct_order_5d_98344488.pay_5d
           FROM public.dws_user__fct_order_5d_98344488) nodes
  GROUP BY nodes.user_id, nodes.ds;
CREATE TABLE public.fct_order__o_ee958e16 (
    ds date NOT NULL,
    order_id bigint,
    user_id bigint,
    channel text
);
CREATE TABLE public.fct_order__o_p_9f2eecb5 (
    ds date NOT NULL,
    order_id bigint,
    amount double precision,
    fee double precision
);
CREATE TABLE public.fct_order__o_u_657d3e66 (
    ds date NOT NULL,
    order_id bigint,
    region text
);
CREATE VIEW public.fct_order AS
 SELECT nodes.order_id,
    nodes.ds,
    max(nodes.user_id) AS user_id,
    max(nodes.channel) AS channel,
    max(nodes.amount) AS amount,
    max(nodes.fee) AS fee,
    max(nodes.region) AS region
   FROM ( SELECT fct_order__o_ee958e16.order_id,
            fct_order__o_ee958e16.ds,
            fct_order__o_ee958e16.user_id,
            fct_order__o_ee958e16.channel,
            NULL::double precision AS amount,
            NULL::double precision AS fee,
            NULL::text AS region
           FROM public.fct_order__o_ee958e16
        UNION ALL
         SELECT fct_order__o_p_9f2eecb5.order_id,
            fct_order__o_p_9f2eecb5.ds,
            NULL::bigint AS user_id,
            NULL::text AS channel,
            fct_order__o_p_9f2eecb5.amount,
            fct_order__o_p_9f2eecb5.fee,
            NULL::text AS region
           FROM public.fct_order__o_p_9f2eecb5
        UNION ALL
         SELECT fct_order__o_u_657d3e66.order_id,
            fct_order__o_u_657d3e66.ds,
            NULL::bigint AS user_id,
            NULL::text AS channel,
            NULL::double precision AS amount,
            NULL::double precision AS fee,
            fct_order__o_u_657d3e66.region
           FROM public.fct_order__o_u_657d3e66) nodes
  GROUP BY nodes.order_id, nodes.ds;
CREATE TABLE public.jm_fields (
    table_name character varying(63) NOT NULL,
    ds date NOT NULL,
    field_name character varying(63) NOT NULL,
    format integer NOT NULL,
    physical character varying(63) NOT NULL,
    stamp text NOT NULL,
    token character varying(32) NOT NULL,
    inputs character varying(32) NOT NULL,
    written_at character varying(32) NOT NULL
);
CREATE TABLE public.jm_tables (
    table_name character varying(63) NOT NULL,
    format integer NOT NULL,
    registration text NOT NULL
);
CREATE TABLE public.odd__r_a2d83d5a (
    ds date NOT NULL,
    id bigint,
    plain bigint,
    divided double precision,
    money numeric(18,2),
    joined character varying(40),
    known boolean,
    chosen text,
    cut text,
    running bigint,
    day date,
    digits real,
    small smallint,
    squared bigint,
    version text,
    place bigint,
    local_day date
);
CREATE TABLE public.odd__r_u_386a4fbc (
    ds date NOT NULL,
    id bigint,
    email character varying(40)
);
CREATE VIEW public.odd AS
 SELECT nodes.id,
    nodes.ds,
    max(nodes.plain) AS plain,
    max(nodes.divided) AS divided,
    max(nodes.money) AS money,
    max((nodes.joined)::text) AS joined,
    (max((nodes.known)::text))::boolean AS known,
    max(nodes.chosen) AS chosen,
    max(nodes.cut) AS cut,
    max(nodes.running) AS running,
    max(nodes.day) AS day,
    max((nodes.email)::text) AS email,
    max(nodes.digits) AS digits,
    max(nodes.small) AS small,
    max(nodes.squared) AS squared,
    max(nodes.version) AS version,
    max(nodes.place) AS place,
    max(nodes.local_day) AS local_day
   FROM ( SELECT odd__r_a2d83d5a.id,
            odd__r_a2d83d5a.ds,
            odd__r_a2d83d5a.plain,
            odd__r_a2d83d5a.divided,
            odd__r_a2d83d5a.money,
            odd__r_a2d83d5a.joined,
            odd__r_a2d83d5a.known,
            odd__r_a2d83d5a.chosen,
            odd__r_a2d83d5a.cut,
            odd__r_a2d83d5a.running,
            odd__r_a2d83d5a.day,
            NULL::character varying(40) AS email,
            odd__r_a2d83d5a.digits,
            odd__r_a2d83d5a.small,
            odd__r_a2d83d5a.squared,
            odd__r_a2d83d5a.version,
            odd__r_a2d83d5a.place,
            odd__r_a2d83d5a.local_day
           FROM public.odd__r_a2d83d5a
        UNION ALL
         SELECT odd__r_u_386a4fbc.id,
            odd__r_u_386a4fbc.ds,
            NULL::bigint AS plain,
            NULL::double precision AS divided,
            NULL::numeric(18,2) AS money,
            NULL::character varying(40) AS joined,
            NULL::boolean AS known,
            NULL::text AS chosen,
            NULL::text AS cut,
            NULL::bigint AS running,
            NULL::date AS day,
            odd__r_u_386a4fbc.email,
            NULL::real AS digits,
            NULL::smallint AS small,
            NULL::bigint AS squared,
            NULL::text AS version,
            NULL::bigint AS place,
            NULL::date AS local_day
           FROM public.odd__r_u_386a4fbc) nodes
  GROUP BY nodes.id, nodes.ds;
CREATE TABLE public.odd_sum__odd_1d_599e3f03 (
    ds date NOT NULL,
    total double precision,
    kinds double precision,
    mean double precision,
    last double precision
);
CREATE VIEW public.odd_sum AS
 SELECT odd_sum__odd_1d_599e3f03.ds,
    odd_sum__odd_1d_599e3f03.total,
    odd_sum__odd_1d_599e3f03.kinds,
    odd_sum__odd_1d_599e3f03.mean,
    odd_sum__odd_1d_599e3f03.last
   FROM public.odd_sum__odd_1d_599e3f03;
CREATE TABLE public.ods_order (
    id bigint,
    user_id bigint,
    channel character varying(40),
    order_date character varying(10),
    listed bigint
);
CREATE TABLE public.ods_payment (
    order_id bigint,
    amount double precision,
    fee double precision,
    void integer
);
CREATE TABLE public.ods_user (
    id bigint,
    email character varying(40),
    region character varying(40)
);
CREATE VIEW public.own AS
 SELECT fct_order.order_id,
    fct_order.ds,
    fct_order.user_id,
    fct_order.channel,
    fct_order.amount,
    fct_order.fee,
    fct_order.region
   FROM public.fct_order;
CREATE TABLE public.raw (
    id bigint,
    day character varying(10),
    n bigint,
    x double precision,
    s character varying(9),
    j json,
    at timestamp with time zone
);
INSERT INTO public.dim_user__u_40f155bb VALUES
	('2026-03-01', 1, 'a@example.com', 'north'),
	('2026-03-01', 2, 'b@example.com', '南'),
	('2026-03-01', 3, NULL, NULL),
	('2026-03-02', 1, 'a@example.com', 'north'),
	('2026-03-02', 2, 'b@example.com', '南'),
	('2026-03-02', 3, NULL, NULL),
	('2026-03-03', 1, 'a@example.com', 'north'),
	('2026-03-03', 2, 'b@example.com', '南'),
	('2026-03-03', 3, NULL, NULL);
INSERT INTO public.dws_user__fct_order_1d_8a212c47 VALUES
	('2026-03-01', 1, 1),
	('2026-03-01', 2, 1),
	('2026-03-01', NULL, 1),
	('2026-03-02', 1, 1),
	('2026-03-02', 3, 1),
	('2026-03-03', 1, 1),
	('2026-03-03', 9, 1),
	('2026-03-03', NULL, 1);
INSERT INTO public.dws_user__fct_order_2d_52881e88 VALUES
	('2026-03-01', 1, 1),
	('2026-03-01', 2, 0),
	('2026-03-01', NULL, 1),
	('2026-03-02', NULL, 1),
	('2026-03-02', 1, 1),
	('2026-03-02', 2, 0),
	('2026-03-02', 3, 1),
	('2026-03-03', 9, 1),
	('2026-03-03', NULL, 0),
	('2026-03-03', 1, 1),
	('2026-03-03', 3, 1);
INSERT INTO public.dws_user__fct_order_3d_bbce6e84 VALUES
	('2026-03-01', 1, 10.25, 10.25),
	('2026-03-01', 2, 20, NULL),
	('2026-03-01', NULL, 30, 30),
	('2026-03-02', NULL, 30, 30),
	('2026-03-02', 3, 50.25, 50.25),
	('2026-03-02', 1, 10.25, 10.25),
	('2026-03-02', 2, 20, NULL),
	('2026-03-03', NULL, 100, 30),
	('2026-03-03', 9, NULL, NULL),
	('2026-03-03', 3, 50.25, 50.25),
	('2026-03-03', 1, 70.25, 70.25),
	('2026-03-03', 2, 20, NULL);
INSERT INTO public.dws_user__fct_order_4d_2e9706f8 VALUES
	('2026-03-01', 1, 1),
	('2026-03-01', 2, 0),
	('2026-03-01', NULL, 0),
	('2026-03-02', 1, 1),
	('2026-03-02', 2, 0),
	('2026-03-02', 3, 0),
	('2026-03-02', NULL, 0),
	('2026-03-03', 1, 1),
	('2026-03-03', 2, 0),
	('2026-03-03', 3, 0),
	('2026-03-03', 9, 0),
	('2026-03-03', NULL, 0);
INSERT INTO public.dws_user__fct_order_5d_98344488 VALUES
	('2026-03-01', 1, 10.25),
	('2026-03-01', 2, 20),
	('2026-03-01', NULL, 30),
	('2026-03-02', NULL, 30),
	('2026-03-02', 3, 50.25),
	('2026-03-02', 1, 10.25),
	('2026-03-02', 2, 20),
	('2026-03-03', NULL, 100),
	('2026-03-03', 9, NULL),
	('2026-03-03', 3, 50.25),
	('2026-03-03', 1, 70.25),
	('2026-03-03', 2, 20);
INSERT INTO public.fct_order__o_ee958e16 VALUES
	('2026-03-01', 1, 1, 'app'),
	('2026-03-01', 2, 2, 'web'),
	('2026-03-01', 3, NULL, 'app'),
	('2026-03-02', 4, 1, 'web'),
	('2026-03-02', 5, 3, 'app'),
	('2026-03-03', 6, 1, 'app'),
	('2026-03-03', 7, NULL, NULL),
	('2026-03-03', NULL, 9, 'app');
INSERT INTO public.fct_order__o_p_9f2eecb5 VALUES
	('2026-03-01', 1, 10.25, 1),
	('2026-03-01', 2, 20, 2),
	('2026-03-01', 3, 30, 3),
	('2026-03-02', 4, NULL, NULL),
	('2026-03-02', 5, 50.25, 5),
	('2026-03-03', 6, 60, 6),
	('2026-03-03', 7, 70, 7),
	('2026-03-03', NULL, NULL, NULL);
INSERT INTO public.fct_order__o_u_657d3e66 VALUES
	('2026-03-01', 1, 'north'),
	('2026-03-01', 2, '南'),
	('2026-03-01', 3, NULL),
	('2026-03-02', 4, 'north'),
	('2026-03-02', 5, NULL),
	('2026-03-03', 6, 'north'),
	('2026-03-03', 7, NULL),
	('2026-03-03', NULL, NULL);
INSERT INTO public.jm_fields VALUES
	('dim_user', '2026-03-01', 'email', 1, 'dim_user__u_40f155bb', '{"logic": "3785e3de2e220675", "frame": "72430b9ff9d2b543", "tables": {"u": "2f7443f611c6cc87"}, "metric": "", "filter": ""}', '73390317b3c549ffb828aa89bd1eedfe', 'cf1cbb66a638b486', '2027-01-01T22:35:41+00:00'),
	('dim_user', '2026-03-01', 'region', 1, 'dim_user__u_40f155bb', '{"logic": "5edc9f985a6fd4a2", "frame": "72430b9ff9d2b543", "tables": {"u": "2f7443f611c6cc87"}, "metric": "", "filter": ""}', '73390317b3c549ffb828aa89bd1eedfe', 'cf1cbb66a638b486', '2027-01-01T22:35:41+00:00'),
	('dim_user', '2026-03-02', 'email', 1, 'dim_user__u_40f155bb', '{"logic": "3785e3de2e220675", "frame": "72430b9ff9d2b543", "tables": {"u": "2f7443f611c6cc87"}, "metric": "", "filter": ""}', '63db2dea00324950b3a1f8553e667cdb', 'cf1cbb66a638b486', '2027-01-01T22:35:41+00:00'),
	('dim_user', '2026-03-02', 'region', 1, 'dim_user__u_40f155bb', '{"logic": "5edc9f985a6fd4a2", "frame": "72430b9ff9d2b543", "tables": {"u": "2f7443f611c6cc87"}, "metric": "", "filter": ""}', '63db2dea00324950b3a1f8553e667cdb', 'cf1cbb66a638b486', '2027-01-01T22:35:41+00:00'),
	('dim_user', '2026-03-03', 'email', 1, 'dim_user__u_40f155bb', '{"logic": "3785e3de2e220675", "frame": "72430b9ff9d2b543", "tables": {"u": "2f7443f611c6cc87"}, "metric": "", "filter": ""}', '2297abef48fa473aba404fd5de878305', 'cf1cbb66a638b486', '2027-01-01T22:35:41+00:00'),
	('dim_user', '2026-03-03', 'region', 1, 'dim_user__u_40f155bb', '{"logic": "5edc9f985a6fd4a2", "frame": "72430b9ff9d2b543", "tables": {"u": "2f7443f611c6cc87"}, "metric": "", "filter": ""}', '2297abef48fa473aba404fd5de878305', 'cf1cbb66a638b486', '2027-01-01T22:35:41+00:00'),
	('fct_order', '2026-03-01', 'user_id', 1, 'fct_order__o_ee958e16', '{"logic": "15799783a01e08a2", "frame": "4df4b26b0cb41e5f", "tables": {"o": "0700fd6e609ba9cd"}, "metric": "", "filter": ""}', '5c42699d9db24158911476a05b50cabf', 'cf1cbb66a638b486', '2027-01-01T22:35:41+00:00'),
	('fct_order', '2026-03-01', 'channel', 1, 'fct_order__o_ee958e16', '{"logic": "1212258d0045f4b2", "frame": "4df4b26b0cb41e5f", "tables": {"o": "0700fd6e609ba9cd"}, "metric": "", "filter": ""}', '5c42699d9db24158911476a05b50cabf', 'cf1cbb66a638b486', '2027-01-01T22:35:41+00:00'),
	('fct_order', '2026-03-01', 'amount', 1, 'fct_order__o_p_9f2eecb5', '{"logic": "409f795319635a75", "frame": "4df4b26b0cb41e5f", "tables": {"o": "0700fd6e609ba9cd", "p": "5cbc7d9edc5d985b"}, "metric": "", "filter": ""}', 'ee7d413e835b46bca0a8ec19455f8a30', 'cf1cbb66a638b486', '2027-01-01T22:35:41+00:00'),
	('fct_order', '2026-03-01', 'fee', 1, 'fct_order__o_p_9f2eecb5', '{"logic": "df0cb19c9d617523", "frame": "4df4b26b0cb41e5f", "tables": {"o": "0700fd6e609ba9cd", "p": "5cbc7d9edc5d985b"}, "metric": "", "filter": ""}', 'ee7d413e835b46bca0a8ec19455f8a30', 'cf1cbb66a638b486', '2027-01-01T22:35:41+00:00'),
	('fct_order', '2026-03-01', 'region', 1, 'fct_order__o_u_657d3e66', '{"logic": "669c658af2663f79", "frame": "4df4b26b0cb41e5f", "tables": {"o": "0700fd6e609ba9cd", "u": "839238a7a43354f9"}, "metric": "", "filter": ""}', '8127b42f48894a019405c9780ab0c0a8', '7a46d49dbe7b31f8', '2027-01-01T22:35:41+00:00'),
	('fct_order', '2026-03-02', 'user_id', 1, 'fct_order__o_ee958e16', '{"logic": "15799783a01e08a2", "frame": "4df4b26b0cb41e5f", "tables": {"o": "0700fd6e609ba9cd"}, "metric": "", "filter": ""}', 'ba6916f0a4704a1cbbd6c3a6f8efb64c', 'cf1cbb66a638b486', '2027-01-01T22:35:41+00:00'),
	('fct_order', '2026-03-02', 'channel', 1, 'fct_order__o_ee958e16', '{"logic": "1212258d0045f4b2", "frame": "4df4b26b0cb41e5f", "tables": {"o": "0700fd6e609ba9cd"}, "metric": "", "filter": ""}', 'ba6916f0a4704a1cbbd6c3a6f8efb64c', 'cf1cbb66a638b486', '2027-01-01T22:35:41+00:00'),
	('fct_order', '2026-03-02', 'amount', 1, 'fct_order__o_p_9f2eecb5', '{"logic": "409f795319635a75", "frame": "4df4b26b0cb41e5f", "tables": {"o": "0700fd6e609ba9cd", "p": "5cbc7d9edc5d985b"}, "metric": "", "filter": ""}', '4981e8c614784a969672f2a65dc7ec60', 'cf1cbb66a638b486', '2027-01-01T22:35:41+00:00'),
	('fct_order', '2026-03-02', 'fee', 1, 'fct_order__o_p_9f2eecb5', '{"logic": "df0cb19c9d617523", "frame": "4df4b26b0cb41e5f", "tables": {"o": "0700fd6e609ba9cd", "p": "5cbc7d9edc5d985b"}, "metric": "", "filter": ""}', '4981e8c614784a969672f2a65dc7ec60', 'cf1cbb66a638b486', '2027-01-01T22:35:41+00:00'),
	('fct_order', '2026-03-02', 'region', 1, 'fct_order__o_u_657d3e66', '{"logic": "669c658af2663f79", "frame": "4df4b26b0cb41e5f", "tables": {"o": "0700fd6e609ba9cd", "u": "839238a7a43354f9"}, "metric": "", "filter": ""}', '01aaa02468ae472d9fb96031578e8b01', '222c83a031418fda', '2027-01-01T22:35:41+00:00'),
	('fct_order', '2026-03-03', 'user_id', 1, 'fct_order__o_ee958e16', '{"logic": "15799783a01e08a2", "frame": "4df4b26b0cb41e5f", "tables": {"o": "0700fd6e609ba9cd"}, "metric": "", "filter": ""}', '52aede3953664d09895bd49a98d8136b', 'cf1cbb66a638b486', '2027-01-01T22:35:41+00:00'),
	('fct_order', '2026-03-03', 'channel', 1, 'fct_order__o_ee958e16', '{"logic": "1212258d0045f4b2", "frame": "4df4b26b0cb41e5f", "tables": {"o": "0700fd6e609ba9cd"}, "metric": "", "filter": ""}', '52aede3953664d09895bd49a98d8136b', 'cf1cbb66a638b486', '2027-01-01T22:35:41+00:00'),
	('fct_order', '2026-03-03', 'amount', 1, 'fct_order__o_p_9f2eecb5', '{"logic": "409f795319635a75", "frame": "4df4b26b0cb41e5f", "tables": {"o": "0700fd6e609ba9cd", "p": "5cbc7d9edc5d985b"}, "metric": "", "filter": ""}', '35d85c2d58b547e8a55ea72986afdf80', 'cf1cbb66a638b486', '2027-01-01T22:35:41+00:00'),
	('fct_order', '2026-03-03', 'fee', 1, 'fct_order__o_p_9f2eecb5', '{"logic": "df0cb19c9d617523", "frame": "4df4b26b0cb41e5f", "tables": {"o": "0700fd6e609ba9cd", "p": "5cbc7d9edc5d985b"}, "metric": "", "filter": ""}', '35d85c2d58b547e8a55ea72986afdf80', 'cf1cbb66a638b486', '2027-01-01T22:35:41+00:00'),
	('fct_order', '2026-03-03', 'region', 1, 'fct_order__o_u_657d3e66', '{"logic": "669c658af2663f79", "frame": "4df4b26b0cb41e5f", "tables": {"o": "0700fd6e609ba9cd", "u": "839238a7a43354f9"}, "metric": "", "filter": ""}', 'c26955b492e24552b127559994e244ad', '8e96ca3135ab4142', '2027-01-01T22:35:41+00:00'),
	('dws_user', '2026-03-01', 'orders_1d', 1, 'dws_user__fct_order_1d_8a212c47', '{"logic": "3bb573842b7c1136", "frame": "164f89d7f59cdee0", "tables": {"orders": "a57c1f220e28e782"}, "metric": "orders:cf5a500de0e8e782", "filter": ""}', '237fb8cbfced4e7eb980a135f37af971', '0137df43185d6c6f', '2027-01-01T22:35:41+00:00'),
	('dws_user', '2026-03-01', 'app_orders_2d', 1, 'dws_user__fct_order_2d_52881e88', '{"logic": "7534479eeb42c812", "frame": "164f89d7f59cdee0", "tables": {"orders": "a57c1f220e28e782"}, "metric": "orders:cf5a500de0e8e782", "filter": "app:609af47c751b995e"}', '03f9d106a271490d946eba59298ab2e6', '2dee2fcb197adbde', '2027-01-01T22:35:42+00:00'),
	('dws_user', '2026-03-01', 'pay_3d', 1, 'dws_user__fct_order_3d_bbce6e84', '{"logic": "ce0547510fdf7c77", "frame": "164f89d7f59cdee0", "tables": {"pay": "a57c1f220e28e782"}, "metric": "pay:46bc5aaf589b6847", "filter": ""}', 'e4f31c0750aa4b68b0486a268fce260a', 'f809b8cc89ef17a6', '2027-01-01T22:35:42+00:00'),
	('dws_user', '2026-03-01', 'app_pay_3d', 1, 'dws_user__fct_order_3d_bbce6e84', '{"logic": "84e1d4af8f970751", "frame": "164f89d7f59cdee0", "tables": {"pay": "a57c1f220e28e782"}, "metric": "pay:46bc5aaf589b6847", "filter": "app:609af47c751b995e"}', 'e4f31c0750aa4b68b0486a268fce260a', 'cc7d61972a0521a4', '2027-01-01T22:35:42+00:00'),
	('dws_user', '2026-03-01', 'app_regions_4d', 1, 'dws_user__fct_order_4d_2e9706f8', '{"logic": "ead31d8cc733dae8", "frame": "164f89d7f59cdee0", "tables": {"regions": "a57c1f220e28e782"}, "metric": "regions:1fe9600d5c997b7f", "filter": "app:609af47c751b995e"}', 'd2376b2a131c4d6b9518abc7612ce5ea', 'b2e8c7a10b967122', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-01', 'local_day', 1, 'odd__r_a2d83d5a', '{"logic": "f1f6976d873fb9c7", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', '597b1acf18af4b2ea3aac1f503b5320e', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('dws_user', '2026-03-01', 'pay_5d', 1, 'dws_user__fct_order_5d_98344488', '{"logic": "46e98e97b1ab4fd5", "frame": "164f89d7f59cdee0", "tables": {"pay": "a57c1f220e28e782"}, "metric": "pay:46bc5aaf589b6847", "filter": ""}', '3382b343c86b48369e0012390196d2a7', 'f809b8cc89ef17a6', '2027-01-01T22:35:42+00:00'),
	('dws_user', '2026-03-02', 'orders_1d', 1, 'dws_user__fct_order_1d_8a212c47', '{"logic": "3bb573842b7c1136", "frame": "164f89d7f59cdee0", "tables": {"orders": "a57c1f220e28e782"}, "metric": "orders:cf5a500de0e8e782", "filter": ""}', '07b2043a84804e2cbc1b3e52db657cd6', 'af4876642062c507', '2027-01-01T22:35:42+00:00'),
	('dws_user', '2026-03-02', 'app_orders_2d', 1, 'dws_user__fct_order_2d_52881e88', '{"logic": "7534479eeb42c812", "frame": "164f89d7f59cdee0", "tables": {"orders": "a57c1f220e28e782"}, "metric": "orders:cf5a500de0e8e782", "filter": "app:609af47c751b995e"}', '29b3b20c0ad7454d98232bc50c49f77e', 'b15784512b61a64b', '2027-01-01T22:35:42+00:00'),
	('dws_user', '2026-03-02', 'pay_3d', 1, 'dws_user__fct_order_3d_bbce6e84', '{"logic": "ce0547510fdf7c77", "frame": "164f89d7f59cdee0", "tables": {"pay": "a57c1f220e28e782"}, "metric": "pay:46bc5aaf589b6847", "filter": ""}', 'f704c21d336d4c069268b8a6ae6d4f39', 'fd8891abb8e8d3da', '2027-01-01T22:35:42+00:00'),
	('dws_user', '2026-03-02', 'app_pay_3d', 1, 'dws_user__fct_order_3d_bbce6e84', '{"logic": "84e1d4af8f970751", "frame": "164f89d7f59cdee0", "tables": {"pay": "a57c1f220e28e782"}, "metric": "pay:46bc5aaf589b6847", "filter": "app:609af47c751b995e"}', 'f704c21d336d4c069268b8a6ae6d4f39', '3a1da44781e74a0c', '2027-01-01T22:35:42+00:00'),
	('dws_user', '2026-03-02', 'app_regions_4d', 1, 'dws_user__fct_order_4d_2e9706f8', '{"logic": "ead31d8cc733dae8", "frame": "164f89d7f59cdee0", "tables": {"regions": "a57c1f220e28e782"}, "metric": "regions:1fe9600d5c997b7f", "filter": "app:609af47c751b995e"}', 'c79671b6d72049a2b84198edcbcd7ccb', '7f301367c7ea7761', '2027-01-01T22:35:42+00:00'),
	('dws_user', '2026-03-02', 'pay_5d', 1, 'dws_user__fct_order_5d_98344488', '{"logic": "46e98e97b1ab4fd5", "frame": "164f89d7f59cdee0", "tables": {"pay": "a57c1f220e28e782"}, "metric": "pay:46bc5aaf589b6847", "filter": ""}', '757ec2bb541e4f12b2c6fb05ae1c609d', 'fd8891abb8e8d3da', '2027-01-01T22:35:42+00:00'),
	('dws_user', '2026-03-03', 'orders_1d', 1, 'dws_user__fct_order_1d_8a212c47', '{"logic": "3bb573842b7c1136", "frame": "164f89d7f59cdee0", "tables": {"orders": "a57c1f220e28e782"}, "metric": "orders:cf5a500de0e8e782", "filter": ""}', '1988ef02dea24be1924db921a3007636', 'fddec1a649c4e7a3', '2027-01-01T22:35:42+00:00'),
	('dws_user', '2026-03-03', 'app_orders_2d', 1, 'dws_user__fct_order_2d_52881e88', '{"logic": "7534479eeb42c812", "frame": "164f89d7f59cdee0", "tables": {"orders": "a57c1f220e28e782"}, "metric": "orders:cf5a500de0e8e782", "filter": "app:609af47c751b995e"}', '5ad0d81a94834dad82131cef391d9383', '78061bdda92d9be4', '2027-01-01T22:35:42+00:00'),
	('dws_user', '2026-03-03', 'pay_3d', 1, 'dws_user__fct_order_3d_bbce6e84', '{"logic": "ce0547510fdf7c77", "frame": "164f89d7f59cdee0", "tables": {"pay": "a57c1f220e28e782"}, "metric": "pay:46bc5aaf589b6847", "filter": ""}', 'fb6029d56d53426b9d134034e75a4257', 'aaf289d572bf89c0', '2027-01-01T22:35:42+00:00'),
	('dws_user', '2026-03-03', 'app_pay_3d', 1, 'dws_user__fct_order_3d_bbce6e84', '{"logic": "84e1d4af8f970751", "frame": "164f89d7f59cdee0", "tables": {"pay": "a57c1f220e28e782"}, "metric": "pay:46bc5aaf589b6847", "filter": "app:609af47c751b995e"}', 'fb6029d56d53426b9d134034e75a4257', '673a727d8ea3c301', '2027-01-01T22:35:42+00:00'),
	('dws_user', '2026-03-03', 'app_regions_4d', 1, 'dws_user__fct_order_4d_2e9706f8', '{"logic": "ead31d8cc733dae8", "frame": "164f89d7f59cdee0", "tables": {"regions": "a57c1f220e28e782"}, "metric": "regions:1fe9600d5c997b7f", "filter": "app:609af47c751b995e"}', 'fec83e17197e4a82a5555c87a21310fb', 'd7d57009cd5125b1', '2027-01-01T22:35:42+00:00'),
	('dws_user', '2026-03-03', 'pay_5d', 1, 'dws_user__fct_order_5d_98344488', '{"logic": "46e98e97b1ab4fd5", "frame": "164f89d7f59cdee0", "tables": {"pay": "a57c1f220e28e782"}, "metric": "pay:46bc5aaf589b6847", "filter": ""}', '3bd021ec44714d93868465d3db538f7c', 'aaf289d572bf89c0', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-01', 'plain', 1, 'odd__r_a2d83d5a', '{"logic": "3c028539b6e16691", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', '597b1acf18af4b2ea3aac1f503b5320e', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-01', 'divided', 1, 'odd__r_a2d83d5a', '{"logic": "4bc4812596f591b4", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', '597b1acf18af4b2ea3aac1f503b5320e', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-01', 'money', 1, 'odd__r_a2d83d5a', '{"logic": "6afba7905c53ae5e", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', '597b1acf18af4b2ea3aac1f503b5320e', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-01', 'joined', 1, 'odd__r_a2d83d5a', '{"logic": "60ce0dec19e143a0", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', '597b1acf18af4b2ea3aac1f503b5320e', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-01', 'known', 1, 'odd__r_a2d83d5a', '{"logic": "ecf581067da745f9", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', '597b1acf18af4b2ea3aac1f503b5320e', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-01', 'chosen', 1, 'odd__r_a2d83d5a', '{"logic": "57eb80a6646b446f", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', '597b1acf18af4b2ea3aac1f503b5320e', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-01', 'cut', 1, 'odd__r_a2d83d5a', '{"logic": "28a38de19ad857df", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', '597b1acf18af4b2ea3aac1f503b5320e', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-01', 'running', 1, 'odd__r_a2d83d5a', '{"logic": "0144158f65973b33", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', '597b1acf18af4b2ea3aac1f503b5320e', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-01', 'day', 1, 'odd__r_a2d83d5a', '{"logic": "524c91ea796cd061", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', '597b1acf18af4b2ea3aac1f503b5320e', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-01', 'digits', 1, 'odd__r_a2d83d5a', '{"logic": "0590950178ec4d6d", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', '597b1acf18af4b2ea3aac1f503b5320e', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-01', 'small', 1, 'odd__r_a2d83d5a', '{"logic": "cdc9c8782436e5a1", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', '597b1acf18af4b2ea3aac1f503b5320e', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-01', 'squared', 1, 'odd__r_a2d83d5a', '{"logic": "d06eedab375978b7", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', '597b1acf18af4b2ea3aac1f503b5320e', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-01', 'version', 1, 'odd__r_a2d83d5a', '{"logic": "731868940e69f5bb", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', '597b1acf18af4b2ea3aac1f503b5320e', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-01', 'place', 1, 'odd__r_a2d83d5a', '{"logic": "b1d45cddbff41759", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', '597b1acf18af4b2ea3aac1f503b5320e', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-01', 'email', 1, 'odd__r_u_386a4fbc', '{"logic": "63370ee93aaa0ea7", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341", "u": "2f7443f611c6cc87"}, "metric": "", "filter": ""}', '23e75cb1d79748bf9f3bd95c38923066', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-02', 'plain', 1, 'odd__r_a2d83d5a', '{"logic": "3c028539b6e16691", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'd5f9fc1e26a7440cbfd8d4d6579d460b', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-02', 'divided', 1, 'odd__r_a2d83d5a', '{"logic": "4bc4812596f591b4", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'd5f9fc1e26a7440cbfd8d4d6579d460b', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-02', 'money', 1, 'odd__r_a2d83d5a', '{"logic": "6afba7905c53ae5e", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'd5f9fc1e26a7440cbfd8d4d6579d460b', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-02', 'joined', 1, 'odd__r_a2d83d5a', '{"logic": "60ce0dec19e143a0", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'd5f9fc1e26a7440cbfd8d4d6579d460b', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-02', 'known', 1, 'odd__r_a2d83d5a', '{"logic": "ecf581067da745f9", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'd5f9fc1e26a7440cbfd8d4d6579d460b', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-02', 'chosen', 1, 'odd__r_a2d83d5a', '{"logic": "57eb80a6646b446f", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'd5f9fc1e26a7440cbfd8d4d6579d460b', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-02', 'cut', 1, 'odd__r_a2d83d5a', '{"logic": "28a38de19ad857df", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'd5f9fc1e26a7440cbfd8d4d6579d460b', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-02', 'running', 1, 'odd__r_a2d83d5a', '{"logic": "0144158f65973b33", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'd5f9fc1e26a7440cbfd8d4d6579d460b', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-02', 'day', 1, 'odd__r_a2d83d5a', '{"logic": "524c91ea796cd061", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'd5f9fc1e26a7440cbfd8d4d6579d460b', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-02', 'digits', 1, 'odd__r_a2d83d5a', '{"logic": "0590950178ec4d6d", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'd5f9fc1e26a7440cbfd8d4d6579d460b', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-02', 'small', 1, 'odd__r_a2d83d5a', '{"logic": "cdc9c8782436e5a1", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'd5f9fc1e26a7440cbfd8d4d6579d460b', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-02', 'squared', 1, 'odd__r_a2d83d5a', '{"logic": "d06eedab375978b7", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'd5f9fc1e26a7440cbfd8d4d6579d460b', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-02', 'version', 1, 'odd__r_a2d83d5a', '{"logic": "731868940e69f5bb", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'd5f9fc1e26a7440cbfd8d4d6579d460b', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-02', 'place', 1, 'odd__r_a2d83d5a', '{"logic": "b1d45cddbff41759", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'd5f9fc1e26a7440cbfd8d4d6579d460b', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-02', 'local_day', 1, 'odd__r_a2d83d5a', '{"logic": "f1f6976d873fb9c7", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'd5f9fc1e26a7440cbfd8d4d6579d460b', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-02', 'email', 1, 'odd__r_u_386a4fbc', '{"logic": "63370ee93aaa0ea7", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341", "u": "2f7443f611c6cc87"}, "metric": "", "filter": ""}', '800b74644c2b478e99252ab6b2ed0382', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-03', 'plain', 1, 'odd__r_a2d83d5a', '{"logic": "3c028539b6e16691", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'bb05b96291c648f7b4006c8f3411c29c', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-03', 'divided', 1, 'odd__r_a2d83d5a', '{"logic": "4bc4812596f591b4", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'bb05b96291c648f7b4006c8f3411c29c', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-03', 'money', 1, 'odd__r_a2d83d5a', '{"logic": "6afba7905c53ae5e", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'bb05b96291c648f7b4006c8f3411c29c', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-03', 'joined', 1, 'odd__r_a2d83d5a', '{"logic": "60ce0dec19e143a0", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'bb05b96291c648f7b4006c8f3411c29c', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-03', 'known', 1, 'odd__r_a2d83d5a', '{"logic": "ecf581067da745f9", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'bb05b96291c648f7b4006c8f3411c29c', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-03', 'chosen', 1, 'odd__r_a2d83d5a', '{"logic": "57eb80a6646b446f", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'bb05b96291c648f7b4006c8f3411c29c', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-03', 'cut', 1, 'odd__r_a2d83d5a', '{"logic": "28a38de19ad857df", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'bb05b96291c648f7b4006c8f3411c29c', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-03', 'running', 1, 'odd__r_a2d83d5a', '{"logic": "0144158f65973b33", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'bb05b96291c648f7b4006c8f3411c29c', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-03', 'day', 1, 'odd__r_a2d83d5a', '{"logic": "524c91ea796cd061", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'bb05b96291c648f7b4006c8f3411c29c', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-03', 'digits', 1, 'odd__r_a2d83d5a', '{"logic": "0590950178ec4d6d", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'bb05b96291c648f7b4006c8f3411c29c', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-03', 'small', 1, 'odd__r_a2d83d5a', '{"logic": "cdc9c8782436e5a1", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'bb05b96291c648f7b4006c8f3411c29c', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-03', 'squared', 1, 'odd__r_a2d83d5a', '{"logic": "d06eedab375978b7", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'bb05b96291c648f7b4006c8f3411c29c', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-03', 'version', 1, 'odd__r_a2d83d5a', '{"logic": "731868940e69f5bb", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'bb05b96291c648f7b4006c8f3411c29c', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-03', 'place', 1, 'odd__r_a2d83d5a', '{"logic": "b1d45cddbff41759", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'bb05b96291c648f7b4006c8f3411c29c', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-03', 'local_day', 1, 'odd__r_a2d83d5a', '{"logic": "f1f6976d873fb9c7", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341"}, "metric": "", "filter": ""}', 'bb05b96291c648f7b4006c8f3411c29c', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00'),
	('odd_sum', '2026-03-01', 'total', 1, 'odd_sum__odd_1d_599e3f03', '{"logic": "52031824a76bfcd6", "frame": "cf1cbb66a638b486", "tables": {"total": "0792bc475e1759c4"}, "metric": "total:953df0fa3f16720b", "filter": "early:69c2137a15a37d3f"}', '2538ad26d5fe48c6abf6d426b8b036b8', 'c37113c06a5afe0c', '2027-01-01T22:35:42+00:00'),
	('odd_sum', '2026-03-01', 'kinds', 1, 'odd_sum__odd_1d_599e3f03', '{"logic": "9c0d24bfe007cadb", "frame": "cf1cbb66a638b486", "tables": {"kinds": "0792bc475e1759c4"}, "metric": "kinds:4a7ae2d73d6c383e", "filter": "early:69c2137a15a37d3f"}', '2538ad26d5fe48c6abf6d426b8b036b8', '89d30c9205560fc3', '2027-01-01T22:35:42+00:00'),
	('odd_sum', '2026-03-01', 'mean', 1, 'odd_sum__odd_1d_599e3f03', '{"logic": "164eca871e05b95b", "frame": "cf1cbb66a638b486", "tables": {"mean": "0792bc475e1759c4"}, "metric": "mean:8d6148686e7e9a48", "filter": "early:69c2137a15a37d3f"}', '2538ad26d5fe48c6abf6d426b8b036b8', 'c37113c06a5afe0c', '2027-01-01T22:35:42+00:00'),
	('odd_sum', '2026-03-01', 'last', 1, 'odd_sum__odd_1d_599e3f03', '{"logic": "efd82a3a32641913", "frame": "cf1cbb66a638b486", "tables": {"last": "0792bc475e1759c4"}, "metric": "last:fca1369b1c467ae0", "filter": "early:69c2137a15a37d3f"}', '2538ad26d5fe48c6abf6d426b8b036b8', 'c37113c06a5afe0c', '2027-01-01T22:35:42+00:00'),
	('odd_sum', '2026-03-02', 'total', 1, 'odd_sum__odd_1d_599e3f03', '{"logic": "52031824a76bfcd6", "frame": "cf1cbb66a638b486", "tables": {"total": "0792bc475e1759c4"}, "metric": "total:953df0fa3f16720b", "filter": "early:69c2137a15a37d3f"}', 'a88b2a8da75a4bb8b1ff4397387f0532', 'e8ebbc0b0d31a383', '2027-01-01T22:35:42+00:00'),
	('odd_sum', '2026-03-02', 'kinds', 1, 'odd_sum__odd_1d_599e3f03', '{"logic": "9c0d24bfe007cadb", "frame": "cf1cbb66a638b486", "tables": {"kinds": "0792bc475e1759c4"}, "metric": "kinds:4a7ae2d73d6c383e", "filter": "early:69c2137a15a37d3f"}', 'a88b2a8da75a4bb8b1ff4397387f0532', 'add69507423401e1', '2027-01-01T22:35:42+00:00'),
	('odd_sum', '2026-03-02', 'mean', 1, 'odd_sum__odd_1d_599e3f03', '{"logic": "164eca871e05b95b", "frame": "cf1cbb66a638b486", "tables": {"mean": "0792bc475e1759c4"}, "metric": "mean:8d6148686e7e9a48", "filter": "early:69c2137a15a37d3f"}', 'a88b2a8da75a4bb8b1ff4397387f0532', 'e8ebbc0b0d31a383', '2027-01-01T22:35:42+00:00'),
	('odd_sum', '2026-03-02', 'last', 1, 'odd_sum__odd_1d_599e3f03', '{"logic": "efd82a3a32641913", "frame": "cf1cbb66a638b486", "tables": {"last": "0792bc475e1759c4"}, "metric": "last:fca1369b1c467ae0", "filter": "early:69c2137a15a37d3f"}', 'a88b2a8da75a4bb8b1ff4397387f0532', 'e8ebbc0b0d31a383', '2027-01-01T22:35:42+00:00'),
	('odd_sum', '2026-03-03', 'total', 1, 'odd_sum__odd_1d_599e3f03', '{"logic": "52031824a76bfcd6", "frame": "cf1cbb66a638b486", "tables": {"total": "0792bc475e1759c4"}, "metric": "total:953df0fa3f16720b", "filter": "early:69c2137a15a37d3f"}', '1dfb74adeec14e718e1122f1b8a43b21', 'c324e44c104221ee', '2027-01-01T22:35:42+00:00'),
	('odd_sum', '2026-03-03', 'kinds', 1, 'odd_sum__odd_1d_599e3f03', '{"logic": "9c0d24bfe007cadb", "frame": "cf1cbb66a638b486", "tables": {"kinds": "0792bc475e1759c4"}, "metric": "kinds:4a7ae2d73d6c383e", "filter": "early:69c2137a15a37d3f"}', '1dfb74adeec14e718e1122f1b8a43b21', '94b449f7ced647a9', '2027-01-01T22:35:42+00:00'),
	('odd_sum', '2026-03-03', 'mean', 1, 'odd_sum__odd_1d_599e3f03', '{"logic": "164eca871e05b95b", "frame": "cf1cbb66a638b486", "tables": {"mean": "0792bc475e1759c4"}, "metric": "mean:8d6148686e7e9a48", "filter": "early:69c2137a15a37d3f"}', '1dfb74adeec14e718e1122f1b8a43b21', 'c324e44c104221ee', '2027-01-01T22:35:42+00:00'),
	('odd_sum', '2026-03-03', 'last', 1, 'odd_sum__odd_1d_599e3f03', '{"logic": "efd82a3a32641913", "frame": "cf1cbb66a638b486", "tables": {"last": "0792bc475e1759c4"}, "metric": "last:fca1369b1c467ae0", "filter": "early:69c2137a15a37d3f"}', '1dfb74adeec14e718e1122f1b8a43b21', 'c324e44c104221ee', '2027-01-01T22:35:42+00:00'),
	('odd', '2026-03-03', 'email', 1, 'odd__r_u_386a4fbc', '{"logic": "63370ee93aaa0ea7", "frame": "3b59226a7487570a", "tables": {"r": "786995f567d1c341", "u": "2f7443f611c6cc87"}, "metric": "", "filter": ""}', 'c17b13fd85e549c39907458a4ae67c96', 'cf1cbb66a638b486', '2027-01-01T22:35:42+00:00');
INSERT INTO public.jm_tables VALUES
	('dim_user', 1, '{"layouts": {"dim_user__u_40f155bb": {"keys": {"user_id": "BIGINT"}, "values": {"email": "TEXT", "region": "TEXT"}}}, "view": "8c050d843f86baa6", "columns": ["1 keys", "user_id BIGINT", "email TEXT", "region TEXT"]}'),
	('fct_order', 1, '{"layouts": {"fct_order__o_ee958e16": {"keys": {"order_id": "BIGINT"}, "values": {"user_id": "BIGINT", "channel": "TEXT"}}, "fct_order__o_p_9f2eecb5": {"keys": {"order_id": "BIGINT"}, "values": {"amount": "DOUBLE", "fee": "DOUBLE"}}, "fct_order__o_u_657d3e66": {"keys": {"order_id": "BIGINT"}, "values": {"region": "TEXT"}}}, "view": "401e212fd2e1283e", "columns": ["1 keys", "order_id BIGINT", "user_id BIGINT", "channel TEXT", "amount DOUBLE", "fee DOUBLE", "region TEXT"]}'),
	('dws_user', 1, '{"layouts": {"dws_user__fct_order_1d_8a212c47": {"keys": {"user_id": "BIGINT"}, "values": {"orders_1d": "BIGINT"}}, "dws_user__fct_order_2d_52881e88": {"keys": {"user_id": "BIGINT"}, "values": {"app_orders_2d": "BIGINT"}}, "dws_user__fct_order_3d_bbce6e84": {"keys": {"user_id": "BIGINT"}, "values": {"pay_3d": "DOUBLE", "app_pay_3d": "DOUBLE"}}, "dws_user__fct_order_4d_2e9706f8": {"keys": {"user_id": "BIGINT"}, "values": {"app_regions_4d": "BIGINT"}}, "dws_user__fct_order_5d_98344488": {"keys": {"user_id": "BIGINT"}, "values": {"pay_5d": "DOUBLE"}}}, "view": "13602006f59d83e9", "columns": ["1 keys", "user_id BIGINT", "orders_1d BIGINT", "app_orders_2d BIGINT", "pay_3d DOUBLE", "app_pay_3d DOUBLE", "app_regions_4d BIGINT", "pay_5d DOUBLE"]}'),
	('odd', 1, '{"layouts": {"odd__r_a2d83d5a": {"keys": {"id": "BIGINT"}, "values": {"plain": "BIGINT", "divided": "DOUBLE", "money": "DECIMAL(18, 2)", "joined": "VARCHAR(40)", "known": "BOOLEAN", "chosen": "TEXT", "cut": "STRING", "running": "BIGINT", "day": "DATE", "digits": "FLOAT", "small": "INT8", "squared": "BIGINT", "version": "TEXT", "place": "BIGINT", "local_day": "DATE"}}, "odd__r_u_386a4fbc": {"keys": {"id": "BIGINT"}, "values": {"email": "VARCHAR(40)"}}}, "view": "0ac0719708f9e962", "columns": ["1 keys", "id BIGINT", "plain BIGINT", "divided DOUBLE", "money DECIMAL(18, 2)", "joined VARCHAR(40)", "known BOOLEAN", "chosen TEXT", "cut TEXT", "running BIGINT", "day DATE", "email VARCHAR(40)", "digits FLOAT", "small TINYINT", "squared BIGINT", "version TEXT", "place BIGINT", "local_day DATE"]}'),
	('odd_sum', 1, '{"layouts": {"odd_sum__odd_1d_599e3f03": {"keys": {}, "values": {"total": "DOUBLE", "kinds": "DOUBLE", "mean": "DOUBLE", "last": "DOUBLE"}}}, "view": "104573c231915228", "columns": ["0 keys", "total DOUBLE", "kinds DOUBLE", "mean DOUBLE", "last DOUBLE"]}');
INSERT INTO public.odd__r_a2d83d5a VALUES
	('2026-03-01', 1, 7, 1234570.89, 1234567.89, 'ab-AB', true, 'ab', 'ab', 7, '2026-02-28', 1.2345679e+06, 7, 5, NULL, 3, '2026-03-01'),
	('2026-03-01', 3, 3, 3, 2.00, '南-南', false, '南', '南', 3, '2026-02-28', 2, 3, 1, NULL, 2, '2026-03-01'),
	('2026-03-01', 2, NULL, NULL, 10.50, NULL, false, NULL, NULL, NULL, '2026-02-28', 10.5, NULL, NULL, NULL, 1, '2026-03-01'),
	('2026-03-02', 1, 7, 1234570.89, 1234567.89, 'ab-AB', true, 'ab', 'ab', 7, '2026-03-01', 1.2345679e+06, 7, 5, NULL, 3, '2026-03-02'),
	('2026-03-02', 3, 3, 3, 2.00, '南-南', false, '南', '南', 3, '2026-03-01', 2, 3, 1, NULL, 2, '2026-03-02'),
	('2026-03-02', 2, NULL, NULL, 10.50, NULL, false, NULL, NULL, NULL, '2026-03-01', 10.5, NULL, NULL, NULL, 1, '2026-03-02'),
	('2026-03-03', 1, 7, 1234570.89, 1234567.89, 'ab-AB', true, 'ab', 'ab', 7, '2026-03-02', 1.2345679e+06, 7, 5, NULL, 3, '2026-03-03'),
	('2026-03-03', 3, 3, 3, 2.00, '南-南', false, '南', '南', 3, '2026-03-02', 2, 3, 1, NULL, 2, '2026-03-03'),
	('2026-03-03', 2, NULL, NULL, 10.50, NULL, false, NULL, NULL, NULL, '2026-03-02', 10.5, NULL, NULL, NULL, 1, '2026-03-03');
INSERT INTO public.odd__r_u_386a4fbc VALUES
	('2026-03-01', 1, 'a@example.com'),
	('2026-03-01', 2, 'b@example.com'),
	('2026-03-01', 3, NULL),
	('2026-03-02', 1, 'a@example.com'),
	('2026-03-02', 2, 'b@example.com'),
	('2026-03-02', 3, NULL),
	('2026-03-03', 1, 'a@example.com'),
	('2026-03-03', 2, 'b@example.com'),
	('2026-03-03', 3, NULL),
	('2026-03-03', 4, NULL);
INSERT INTO public.odd_sum__odd_1d_599e3f03 VALUES
	('2026-03-01', 7, 1, 7, NULL),
	('2026-03-02', 7, 1, 7, NULL),
	('2026-03-03', 7, 1, 7, NULL);
INSERT INTO public.ods_order VALUES
	(1, 1, 'app', '2026-03-01', 11),
	(2, 2, 'web', '2026-03-01', 21),
	(3, NULL, 'app', '2026-03-01', 31),
	(4, 1, 'web', '2026-03-02', 41),
	(5, 3, 'app', '2026-03-02', 51),
	(6, 1, 'app', '2026-03-03', 61),
	(7, NULL, NULL, '2026-03-03', 71),
	(NULL, 9, 'app', '2026-03-03', 81);
INSERT INTO public.ods_payment VALUES
	(1, 10.25, 1, 0),
	(2, 20, 2, 0),
	(2, 99, 9, 1),
	(3, 30, 3, 0),
	(5, 50.25, 5, 0),
	(6, 60, 6, 0),
	(7, 70, 7, 0);
INSERT INTO public.ods_user VALUES
	(1, 'a@example.com', 'north'),
	(2, 'b@example.com', '南'),
	(3, NULL, NULL);
INSERT INTO public.raw VALUES
	(1, '2026-03-01', 7, 1234567.89, 'ab', '{"app.version": "2.1"}', '2026-03-01 20:00:00+00'),
	(2, '2026-03-01', NULL, 10.5, NULL, '{"app.version": "2.1"}', '2026-03-01 20:00:00+00'),
	(3, '2026-03-01', 3, 2, '南', '{"app.version": "2.1"}', '2026-03-01 20:00:00+00'),
	(1, '2026-03-02', 7, 1234567.89, 'ab', '{"app.version": "2.1"}', '2026-03-02 20:00:00+00'),
	(2, '2026-03-02', NULL, 10.5, NULL, '{"app.version": "2.1"}', '2026-03-02 20:00:00+00'),
	(3, '2026-03-02', 3, 2, '南', '{"app.version": "2.1"}', '2026-03-02 20:00:00+00'),
	(1, '2026-03-03', 7, 1234567.89, 'ab', '{"app.version": "2.1"}', '2026-03-03 20:00:00+00'),
	(2, '2026-03-03', NULL, 10.5, NULL, '{"app.version": "2.1"}', '2026-03-03 20:00:00+00'),
	(3, '2026-03-03', 3, 2, '南', '{"app.version": "2.1"}', '2026-03-03 20:00:00+00'),
	(4, '2026-03-03', 1, 1, NULL, NULL, NULL);
ALTER TABLE ONLY public.jm_fields
    ADD CONSTRAINT jm_fields_pkey PRIMARY KEY (table_name, ds, field_name);
ALTER TABLE ONLY public.jm_tables
    ADD CONSTRAINT jm_tables_pkey PRIMARY KEY (table_name);
CREATE INDEX dim_user__u_40f155bb_ds ON public.dim_user__u_40f155bb USING btree (ds);
CREATE INDEX dws_user__fct_order_1d_8a212c47_ds ON public.dws_user__fct_order_1d_8a212c47 USING btree (ds);
CREATE INDEX dws_user__fct_order_2d_52881e88_ds ON public.dws_user__fct_order_2d_52881e88 USING btree (ds);
CREATE INDEX dws_user__fct_order_3d_bbce6e84_ds ON public.dws_user__fct_order_3d_bbce6e84 USING btree (ds);
CREATE INDEX dws_user__fct_order_4d_2e9706f8_ds ON public.dws_user__fct_order_4d_2e9706f8 USING btree (ds);
CREATE INDEX dws_user__fct_order_5d_98344488_ds ON public.dws_user__fct_order_5d_98344488 USING btree (ds);
CREATE INDEX fct_order__o_ee958e16_ds ON public.fct_order__o_ee958e16 USING btree (ds);
CREATE INDEX fct_order__o_p_9f2eecb5_ds ON public.fct_order__o_p_9f2eecb5 USING btree (ds);
CREATE INDEX fct_order__o_u_657d3e66_ds ON public.fct_order__o_u_657d3e66 USING btree (ds);
CREATE INDEX odd__r_a2d83d5a_ds ON public.odd__r_a2d83d5a USING btree (ds);
CREATE INDEX odd__r_u_386a4fbc_ds ON public.odd__r_u_386a4fbc USING btree (ds);
CREATE INDEX odd_sum__odd_1d_599e3f03_ds ON public.odd_sum__odd_1d_599e3f03 USING btree (ds);
